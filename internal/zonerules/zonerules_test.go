package zonerules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/internal/zonerules"
)

func TestDecodedRulesEqualTheOriginal(t *testing.T) {
	names := []string{"America/Vancouver", "Europe/Dublin", "Australia/Lord_Howe", "Africa/Casablanca", "Etc/GMT+3"}
	for _, name := range names {
		original, err := time.LoadLocation(name)
		require.NoError(t, err)
		decoded, err := zonerules.Decode(name, "", zonerules.Encode(original))
		require.NoError(t, err)
		for instant := time.Unix(-3e9, 0); instant.Year() < 2100; instant = instant.Add(101 * time.Hour) {
			require.Equal(t, instant.In(original).String(), instant.In(decoded).String())
		}
		for year := 2100; year <= 9999; year += 79 {
			for day := range 366 {
				instant := time.Date(year, time.January, day, 12, 0, 0, 0, time.UTC)
				require.Equal(t, instant.In(original).String(), instant.In(decoded).String())
			}
		}
	}
}
