package namespace

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/schema"
)

func TestAdviceOnLateEventsNamesTheSettingsThatTheViewHas(t *testing.T) {
	view := &schema.View{Rolling: []schema.Period{schema.NewRollingPeriod(time.Hour, time.Minute)}}
	assert.Contains(t, getViewAdvice(view, "late"), "`rolling`")
	view.Periods = []schema.Period{schema.Day}
	assert.Contains(t, getViewAdvice(view, "late"), "`close_after`")
}
