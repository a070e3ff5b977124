package main

import (
	"errors"

	"github.com/tallyline/tallyline/internal/cli"
)

// servers is the servers that the flags and environment variables select.
type servers struct {
	natsURL, natsContext        string
	natsEmbedded, redisEmbedded bool
}

func (s servers) anyEmbedded() bool { return s.natsEmbedded || s.redisEmbedded }

// selectServers fails if only one server is named. Defaulting the other to an embedded one would silently
// move the data of a deployment that has lost a variable.
func (a *app) selectServers() (servers, error) {
	redisURL, redisErr := a.location.RedisURL()
	natsURL, natsErr := a.location.Setting("nats", "NATS_URL")
	natsContext, contextErr := a.location.Setting("context", "NATS_CONTEXT")
	if err := errors.Join(redisErr, natsErr, contextErr); err != nil {
		return servers{}, err
	}
	natsNamed := natsURL != "" || natsContext != ""
	switch {
	case natsNamed && redisURL == "":
		return servers{}, cli.Usagef(
			"NATS is named but Redis is not: give --redis or REDIS_URL a URL, or the word embedded")
	case !natsNamed && redisURL != "":
		return servers{}, cli.Usagef(
			"Redis is named but NATS is not: give --nats or NATS_URL a URL, or the word embedded")
	}
	return servers{
		natsURL: natsURL, natsContext: natsContext,
		natsEmbedded:  !natsNamed || natsURL == cli.Embedded,
		redisEmbedded: redisURL == "" || redisURL == cli.Embedded,
	}, nil
}
