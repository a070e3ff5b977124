package scoreset_test

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/aggregates/internal/viewtest"
	"github.com/tallyline/tallyline/aggregates/writer"
	"github.com/tallyline/tallyline/internal/testsupport/seeded"
	"github.com/tallyline/tallyline/internal/testsupport/workload"
	"github.com/tallyline/tallyline/schema/event"
)

func listPoints(values ...string) []string {
	events := make([]string, len(values))
	for i, value := range values {
		events[i] = `"user":"a","points":` + value
	}
	return events
}

func TestNoValueIsRejectedForItsDecimals(t *testing.T) {
	client := viewtest.StartRedis(t)
	for _, c := range []struct {
		options  string
		values   []string
		expected string
	}{
		{"", []string{"1", "83.4567", "19.989999771118164"}, "a=104.447"},
		{", combine: max", []string{"12.5", "40.00048828125"}, "a=40"},
		{"", slices.Repeat([]string{"0.0002"}, 5000), "a=1"},
		{", decimals: 0", []string{"0.25", "0.25"}, "a=1"},
		{", decimals: 0", []string{"-0.25", "-0.25"}, "a=-1"},
		{", decimals: 0", []string{"0.5", "-0.000000000000000001"}, "a=0"},
		{", decimals: 0, combine: latest", []string{"7", "2.5"}, "a=3"},
	} {
		view := viewtest.New(t, client, workload.Plain.Definition+c.options)
		for batch := range slices.Chunk(listPoints(c.values...), 1+len(c.values)/7) {
			view.Send(batch...)
		}
		assert.Equal(t, c.expected, view.ReadTop(aggregates.Query{}), c.options)
	}
}

func TestACapRejectsExtraDigitsAndAnyViewRejectsOverflow(t *testing.T) {
	client := viewtest.StartRedis(t)
	capped := viewtest.New(t, client, workload.Plain.Definition+", max_total: 10, decimals: 1")
	capped.Send(`"id":1,"user":"a","points":0.25`, `"id":2,"user":"a","points":0.30000000000000004`)
	assert.Equal(t, aggregates.ViewCounts{Applied: 1, BadValue: 1}, capped.ReadCounts())

	sum := viewtest.New(t, client, workload.Plain.Definition+", decimals: 0")
	sum.Send(listPoints("9007199254740992.3")...)
	sum.Send(listPoints("0.3", "0.1")...)
	assert.Equal(t, aggregates.ViewCounts{Applied: 2, Overflow: 1}, sum.ReadCounts())
}

func TestWholeValuesStoreNoRemainder(t *testing.T) {
	client := viewtest.StartRedis(t)
	view := viewtest.New(t, client, workload.Plain.Definition)
	view.Send(listPoints("0.0004")...)
	require.Len(t, client.Keys(t.Context(), "*:remainders:*").Val(), 1)
	view.Send(listPoints("0.0006", "2")...)
	assert.Empty(t, client.Keys(t.Context(), "*:remainders:*").Val())
}

func TestSumsEqualExactArithmeticRoundedOnce(t *testing.T) {
	client := viewtest.StartRedis(t)
	values := rapid.StringMatching(`-?(0|[1-9][0-9]{0,4})\.([0-9]{1,18}|0{0,3}5|0{0,3}49{5,14})`)
	steps := rapid.SampledFrom([]string{"", "", "commit", "commit", "crash", "ban"})
	seeded.Check(t, 60, func(t *rapid.T) {
		decimals := rapid.IntRange(0, 4).Draw(t, "decimals")
		ties := rapid.SampledFrom([]string{"shared", "dense", "first"}).Draw(t, "ties")
		view := viewtest.New(t, client, fmt.Sprint(workload.Plain.Definition, ", decimals: ", decimals, ", ties: ", ties))
		exact := new(big.Rat)
		var pending []event.Message
		for _, text := range rapid.SliceOfN(values, 1, 30).Draw(t, "values") {
			if step := steps.Draw(t, "step"); step != "" && pending != nil {
				switch step {
				case "crash":
					view.FailCommit(pending...)
					view = view.NewRival()
				case "ban":
					view.Apply(writer.Command{Op: writer.OpBan, Member: "a"})
				}
				view.Commit(pending...)
				pending = nil
			}
			value, _ := new(big.Rat).SetString(text)
			exact.Add(exact, value)
			data := fmt.Appendf(nil, `{"user":"a","points":%s,"time":%d}`, text, view.Now.Unix())
			pending = append(pending, event.Message{Data: data, Stored: view.Now.UnixNano()})
		}
		view.Commit(pending...)
		view.Apply(writer.Command{Op: writer.OpUnban, Member: "a"})

		expected, _ := new(big.Rat).SetString(exact.FloatString(decimals)) // it rounds halves away from zero
		actual, _ := new(big.Rat).SetString(strings.TrimPrefix(view.ReadTop(aggregates.Query{}), "a="))
		require.Equal(t, expected.String(), actual.String())
	})
}
