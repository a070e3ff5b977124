package httpapi

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tallyline/tallyline/internal/usage"
)

// The addresses are only parsed: nothing is bound.
func TestOnlyLoopbackNeedsNoToken(t *testing.T) {
	for _, address := range []string{"127.0.0.1:8080", "127.8.8.8:0", "[::1]:8080"} {
		_, err := Options{Address: address}.resolveAddress()
		assert.NoError(t, err, address)
	}
	for _, address := range []string{"", ":8080", "0.0.0.0:8080", "[::]:8080", "192.0.2.1:8080"} {
		_, err := Options{Address: address}.resolveAddress()
		assert.ErrorIs(t, err, usage.Err, address)
		assert.ErrorContains(t, err, "needs a token", address)
		_, err = Options{Address: address, Token: "sixteen-letters!"}.resolveAddress()
		assert.NoError(t, err, address)
	}
	_, err := Options{Address: "8080"}.resolveAddress()
	assert.ErrorContains(t, err, "HOST:PORT")
}

func TestPublicOptions(t *testing.T) {
	_, err := Options{Address: ":8080", PublicViews: []string{"points"}}.resolveAddress()
	assert.NoError(t, err, "without a token, only the public views are served")
	assert.ErrorContains(t, Options{CORSOrigins: []string{"*"}}.validateAccess(), "--public")
	for _, view := range []string{"", "*", "a,b"} {
		assert.ErrorIs(t, Options{PublicViews: []string{view}}.validateAccess(), usage.Err, view)
	}
}

func TestNormalizeOrigin(t *testing.T) {
	for origin, expected := range map[string]string{
		"HTTPS://Game.Example:443/": "https://game.example",
		"http://localhost:8080":     "http://localhost:8080",
		"http://[::1]:80":           "http://[::1]",
		"capacitor://localhost":     "capacitor://localhost",
	} {
		actual, err := normalizeOrigin(origin)
		assert.NoError(t, err)
		assert.Equal(t, expected, actual)
	}
	for _, origin := range []string{"", "null", "a.example", "https://a.example/b", "https://*.example", "http://a,b"} {
		_, err := normalizeOrigin(origin)
		assert.ErrorIs(t, err, usage.Err, origin)
	}
}
