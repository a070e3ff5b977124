package oracle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/pipeline/admin"
	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// notificationPollInterval is how often CheckNotifications reads the stream again while some are missing.
const notificationPollInterval = 250 * time.Millisecond

// errNotStored is a difference that a later notification may resolve.
var errNotStored = errors.New("a notification is missing")

// storedNotification is the JSON of a message of the notification stream.
type storedNotification struct {
	ID, Rule, Group, Member string
	Time, Start, At         time.Time
	Threshold, Score, Total event.Decimal
	Entries                 []aggregates.Entry
}

// CheckNotifications compares the notification stream with the rules' lists, and returns the number of notifications
// of each rule. None may be unexpected or stored twice. Until ctx ends, it waits for those with a time up to until.
func (o *Oracle) CheckNotifications(
	ctx context.Context, client *admin.Client, until time.Time,
) (map[string]int, error) {
	for {
		stored, err := readNotifications(ctx, client)
		if err != nil {
			return nil, err
		}
		counts, err := o.compareNotifications(stored, until.UnixMicro())
		if !errors.Is(err, errNotStored) {
			return counts, err
		}
		if deadline, hasDeadline := ctx.Deadline(); hasDeadline && time.Until(deadline) < 10*notificationPollInterval {
			return counts, err
		}
		time.Sleep(notificationPollInterval)
	}
}

// readNotifications returns the stream's notifications by rule.
func readNotifications(ctx context.Context, client *admin.Client) (map[string][]storedNotification, error) {
	stored, ids := map[string][]storedNotification{}, map[string]bool{}
	err := client.ReadNotifications(ctx, admin.NotificationQuery{}, func(body []byte) error {
		var n storedNotification
		if err := json.Unmarshal(body, &n); err != nil {
			return err
		}
		earlier := stored[n.Rule]
		if ids[n.ID] || len(earlier) > 0 && n.Time.Before(earlier[len(earlier)-1].Time) {
			return fmt.Errorf("a notification is repeated or out of order: %s", body)
		}
		ids[n.ID] = true
		stored[n.Rule] = append(earlier, n)
		return nil
	})
	return stored, err
}

func (o *Oracle) compareNotifications(stored map[string][]storedNotification, until int64) (map[string]int, error) {
	o.refreshViews()
	counts := map[string]int{}
	for _, v := range o.views {
		for _, r := range v.rules {
			compare := r.compareAll
			if r.rule.Trigger == schema.TriggerTopChanged {
				compare = r.compareLastTops
			}
			counts[r.rule.Name] = len(stored[r.rule.Name])
			if err := compare(stored[r.rule.Name], until); err != nil {
				return counts, fmt.Errorf("rule %s: %w", r.rule.Name, err)
			}
		}
	}
	return counts, nil
}

// describe returns the key and the content of n.
func (r *ruleModel) describe(n storedNotification) (key notificationKey, content string) {
	toUnits := scoreTable{view: r.view}.toUnits
	key = notificationKey{
		Rule: n.Rule, Group: n.Group, Member: n.Member, Time: n.Time.UnixMicro(), Threshold: toUnits(n.Threshold),
	}
	if !n.Start.IsZero() {
		key.WindowStart = n.Start.UnixMicro()
	}
	l, isLeaderboard := r.view.model.(leaderboard)
	switch trigger := r.rule.Trigger; {
	case trigger == schema.TriggerThreshold:
		return key, fmt.Sprint(toUnits(n.Score))
	case trigger == schema.TriggerDue:
		return key, fmt.Sprint(n.At.UnixMicro())
	case isLeaderboard:
		return key, formatRows(n.Total.Units, mapSlice(n.Entries, l.toRow))
	case trigger == schema.TriggerPeriodClosed:
		return key, fmt.Sprint(toUnits(n.Total))
	}
	return key, ""
}

// listSimilar returns the expected notifications whose keys differ from key at most in their time.
func (r *ruleModel) listSimilar(key notificationKey) []expectedNotification {
	return slices.DeleteFunc(slices.Clone(r.listExpected()), func(expected expectedNotification) bool {
		expected.key.Time = key.Time
		return expected.key != key
	})
}

// compareAll requires the notifications with the same key to be in the order of their events.
func (r *ruleModel) compareAll(stored []storedNotification, until int64) error {
	pending := map[notificationKey][][]string{}
	for _, expected := range r.listExpected() {
		pending[expected.key] = append(pending[expected.key], expected.contents)
	}
	for _, n := range stored {
		key, content := r.describe(n)
		if len(pending[key]) == 0 {
			return fmt.Errorf("%+v with the content %q is unexpected; for its member and threshold, expected %+v",
				key, content, r.listSimilar(key))
		}
		if expected := pending[key][0]; !slices.Contains(expected, content) {
			return fmt.Errorf("%+v has the content %q; expected one of %q", key, content, expected)
		}
		pending[key] = pending[key][1:]
	}
	for key, missing := range pending {
		for _, contents := range missing {
			if key.Time <= until && !slices.Contains(contents, isAbsent) {
				return fmt.Errorf("%w: %+v with the content %q", errNotStored, key, contents)
			}
		}
	}
	return nil
}

// compareLastTops requires the last notification of each board that has not expired to list its first members.
func (r *ruleModel) compareLastTops(stored []storedNotification, until int64) error {
	lastMembers := map[notificationKey][]string{}
	for _, n := range stored {
		key, _ := r.describe(n)
		getMember := func(entry aggregates.Entry) string { return entry.Member }
		lastMembers[notificationKey{Group: key.Group, WindowStart: key.WindowStart}] = mapSlice(n.Entries, getMember)
	}
	l := r.view.model.(leaderboard)
	for board, scores := range l.scores.boards.members {
		if board.window.period != r.rule.Period || r.view.getExpiry(board.window) <= until {
			continue
		}
		rows := l.rankMembers(scores)
		expected := mapSlice(rows[:min(len(rows), r.rule.Top)], func(row rankedRow) string { return row.Member })
		key := notificationKey{Group: board.group, WindowStart: board.window.start}
		if actual := lastMembers[key]; !slices.Equal(actual, expected) {
			return fmt.Errorf("%w: the last of %+v lists %q; expected %q", errNotStored, key, actual, expected)
		}
	}
	return nil
}
