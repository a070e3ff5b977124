package usage_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/internal/usage"
)

func TestErrorfMatchesTheClassAndTheCauseAndPrintsOnlyTheCause(t *testing.T) {
	err := usage.Errorf("reading %q: %w", "a.csv", io.EOF)
	assert.ErrorIs(t, err, usage.Err)
	assert.ErrorIs(t, err, io.EOF)
	assert.EqualError(t, err, `reading "a.csv": EOF`)
}
