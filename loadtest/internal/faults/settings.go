package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tallyline/tallyline/internal/testsupport/oracle"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/internal/zonerules"
	"github.com/tallyline/tallyline/loadtest/internal/scenario"
	"github.com/tallyline/tallyline/loadtest/internal/testenv"
)

// minEditDuration lets a restarted worker apply its configuration file and count some events under it.
const minEditDuration = time.Second

// roundConfig is the parts of a round's configuration that faults edit.
type roundConfig struct {
	events string // the section
	source string // the section, or empty
	views  []workload.View
	rules  []workload.Rule
}

// editViews redefines the first of these, and parks the second.
var editableViews = []workload.View{
	{Name: "redefined", Definition: "kind: leaderboard, member: user, value: points, periods: [day], " +
		"timezone: America/New_York, where: {type: bonus, device: tv}"},
	{Name: "parked", Definition: "kind: counter, value: points, where: {type: bonus}"},
}

// newRoundConfig returns a configuration for streamCount streams of a user, or for the worker's own if that is 0.
func newRoundConfig(streamCount, userCount int) roundConfig {
	config := roundConfig{events: workload.Identified, views: slices.Concat(editableViews, workload.EveryKind(userCount))}
	var names []string
	for i := range streamCount {
		names = append(names, fmt.Sprint("S", i))
	}
	if streamCount > 0 {
		config.source = "source: {streams: [" + strings.Join(names, ", ") + "]}\n"
	}
	if streamCount > 1 {
		config.views = workload.ForManyStreams(config.views)
	}
	rules, observedViews := workload.ListRules(streamCount)
	config.views = append(config.views, observedViews...)
	config.rules = rules
	return config
}

// selectViewSet keeps one of setCount sets of the views and the rules, and the views that commands and faults need.
func (c roundConfig) selectViewSet(roundIndex, setCount int) roundConfig {
	selected := roundConfig{events: c.events, source: c.source}
	isRequired := map[string]bool{"points": true, workload.CountsAll: true}
	ruleSetCount := min(setCount, len(c.rules))
	for i, rule := range c.rules {
		if i%ruleSetCount == roundIndex%ruleSetCount {
			selected.rules = append(selected.rules, rule)
			isRequired[rule.View] = true
		}
	}
	for i, view := range c.views {
		if i < len(editableViews) || isRequired[view.Name] || i%setCount == roundIndex%setCount {
			selected.views = append(selected.views, view)
		}
	}
	return selected
}

func (c roundConfig) formatYAML() string {
	return workload.Config(c.events+c.source, c.views...) + workload.FormatRules(c.rules)
}

// editLedgerSettings makes the ledger refuse new ids for a while, which a rebuild must repeat at the same offsets.
func (d *deployment) editLedgerSettings(ctx context.Context, duration time.Duration) error {
	edited := d.config
	edited.events = strings.Replace(edited.events, "}", ", id_capacity: 1, id_horizon: 2h}", 1)
	return d.applyEdit(ctx, edited, duration)
}

func (d *deployment) editViews(ctx context.Context, duration time.Duration) error {
	edited := d.config
	edited.views = slices.Delete(slices.Clone(edited.views), 1, 2)
	edited.views[0].Definition += ", combine: max"
	return d.applyEdit(ctx, edited, duration)
}

// applyEdit restarts one worker with the edited configuration, and later all of them with the original one.
func (d *deployment) applyEdit(ctx context.Context, edited roundConfig, duration time.Duration) error {
	if err := d.env.WriteConfigFile(edited.formatYAML()); err != nil {
		return err
	}
	if err := d.workers.restartHolder(ctx); err != nil {
		return err
	}
	if err := testenv.Sleep(ctx, minEditDuration+duration); err != nil {
		return err
	}
	return d.workers.restartAll(ctx, func() error { return d.env.WriteConfigFile(d.config.formatYAML()) })
}

// switchZoneTable restarts the lease holder with the zone table that the last worker to start did not get.
func (d *deployment) switchZoneTable(ctx context.Context, _ time.Duration) error {
	directory := filepath.Join(d.env.Dir, testenv.ZoneDirectory)
	_, err := os.Stat(directory)
	if errors.Is(err, os.ErrNotExist) {
		err = installOtherZoneTable(d.env)
	} else {
		err = os.RemoveAll(directory)
	}
	if err != nil {
		return err
	}
	return d.workers.restartHolder(ctx)
}

// installOtherZoneTable moves the views' zones by hours, for the programs that start from now on.
func installOtherZoneTable(env *testenv.Env) error {
	rules := zonerules.Encode(time.FixedZone("OTHER", 9*3600+45*60))
	for _, view := range env.Config.Views {
		if view.Timezone == "UTC" {
			continue
		}
		if err := env.WriteFile(filepath.Join(testenv.ZoneDirectory, view.Timezone), rules); err != nil {
			return err
		}
	}
	return nil
}

// capacityChange is one entry of the ledger's settings in the control stream.
type capacityChange struct {
	AfterSequence int   `json:"after"`
	IDCapacity    int64 `json:"id_capacity"`
}

// buildOracle gives the oracle each id_capacity from the offset that the control stream records for it.
// Faults edit it only in a deployment with one stream.
func buildOracle(ctx context.Context, env *testenv.Env, spec workload.Spec) (*oracle.Oracle, error) {
	var settings struct{ History []capacityChange }
	err := testenv.RetryRequest(ctx, "the ledger's settings", func(ctx context.Context) error {
		stream, err := env.JetStream.Stream(ctx, env.Config.Namespace+"_control")
		if err != nil {
			return err
		}
		message, err := stream.GetLastMsgForSubject(ctx, env.Config.Namespace+".control.ledger-settings.>")
		if err != nil {
			return err
		}
		return json.Unmarshal(message.Data, &settings)
	})
	if err != nil {
		return nil, err
	}
	changes := settings.History
	return scenario.BuildOracleWithHook(ctx, env, func(model *oracle.Oracle, message workload.Message) {
		for len(changes) > 0 && changes[0].AfterSequence <= message.Number {
			model.SetIDCapacity(changes[0].IDCapacity)
			changes = changes[1:]
		}
	}, spec)
}
