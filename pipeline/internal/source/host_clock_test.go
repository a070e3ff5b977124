package source

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const twoMonths = 61 * 24 * time.Hour

func TestABriefJumpOfTheHostClockIsNeverUsed(t *testing.T) {
	var detector jumpDetector
	for _, uptime := range []time.Duration{time.Second, time.Hour} {
		assert.ErrorContains(t, detector.checkOffset(twoMonths, uptime), "has jumped 1464h0m0s ahead")
		assert.Error(t, detector.checkOffset(twoMonths, uptime+2*time.Second))
		assert.NoError(t, detector.checkOffset(0, uptime+3*time.Second))
	}
}

func TestALastingJumpOfTheHostClockIsUsed(t *testing.T) {
	var detector jumpDetector
	assert.NoError(t, detector.checkOffset(MaxClockLead, 0), "a small correction")
	assert.Error(t, detector.checkOffset(twoMonths, time.Second))
	assert.NoError(t, detector.checkOffset(twoMonths, time.Second+clockSettleTime))
	assert.NoError(t, detector.checkOffset(twoMonths, 2*time.Second+clockSettleTime))
}
