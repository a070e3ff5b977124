package outcomes

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/aggregates"
)

func TestBetweenSubtractsAndStringOmitsZeroCounts(t *testing.T) {
	before := aggregates.ViewCounts{Applied: 2, Late: 4}
	after := aggregates.ViewCounts{Applied: 5, BadValue: 1, Late: 4}
	assert.Equal(t, "3 applied, 1 bad_value", Between(before, after).String())
	assert.True(t, Between(before, after).Any())
	assert.False(t, Between(after, after).Any())
}

func TestExceptDoesNotModifyTheReceiver(t *testing.T) {
	counts := Of(aggregates.EventCounts{Accepted: 3, Invalid: 1, WithoutID: 2})
	assert.Equal(t, "1 invalid", counts.Except("accepted", WithoutID).String())
	assert.Equal(t, "3 accepted, 1 invalid, 2 without_id", counts.String())
}
