// Package natsconn connects to NATS with the settings of the `nats` tool: its
// variables and its named contexts.
package natsconn

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/synadia-io/orbit.go/natscontext"

	"github.com/tallyline/tallyline/internal/servers/connect"
)

// Options makes a connection that notices a dead server within seconds, and
// tries to reconnect often and for ever.
func Options(log zerolog.Logger) []nats.Option {
	return []nats.Option{
		nats.Name("tallyline"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(100 * time.Millisecond),
		nats.ReconnectJitter(50*time.Millisecond, 250*time.Millisecond),
		nats.PingInterval(5 * time.Second),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			log.Warn().Err(err).Msg("lost NATS; reconnecting")
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info().Msg("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn().Err(err).Msg("NATS reports an error")
		}),
	}
}

// Connect connects to urls (comma-separated), or as the named context says. As
// with the `nats` tool, urls and the variables override the context.
func Connect(urls, contextName string, log zerolog.Logger) (*nats.Conn, error) {
	fromVariables, err := getOptionsFromEnvironment()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", connect.ErrSetting, err)
	}
	options := append(Options(log), fromVariables...)

	location := "context " + contextName
	if urls != "" {
		servers, hosts, err := parseURLs(urls)
		if err != nil {
			return nil, fmt.Errorf("%w: the NATS URL: %w", connect.ErrSetting, err)
		}
		location = strings.Join(hosts, ", ")
		options = append(options, func(o *nats.Options) error {
			o.Servers = servers
			return nil
		})
	}

	var conn *nats.Conn
	if contextName == "" {
		conn, err = nats.Connect("", options...)
	} else {
		conn, err = connectInContext(contextName, options)
	}
	return conn, describeConnectError(err, location)
}

func parseURLs(urls string) (servers, hosts []string, err error) {
	for text := range strings.SplitSeq(strings.TrimSuffix(urls, ","), ",") {
		parsed, err := connect.ParseURL(text, "nats")
		if err != nil {
			return nil, nil, err
		}
		if parsed.Hostname() == "" {
			return nil, nil, errors.New("it names no host")
		}
		servers = append(servers, parsed.String())
		hosts = append(hosts, parsed.Host)
	}
	return servers, hosts, nil
}

func connectInContext(name string, options []nats.Option) (*nats.Conn, error) {
	conn, settings, err := natscontext.Connect(name, options...)
	if err == nil && settings.JSDomain+settings.JSAPIPrefix != "" {
		conn.Close()
		return nil, fmt.Errorf("%w: a context's JetStream domain or API prefix is not supported: "+
			"use a context without one, and set source.domain", connect.ErrSetting)
	}
	return conn, err
}

func describeConnectError(err error, location string) error {
	var badURL *url.Error
	switch {
	case err == nil:
		return nil
	case errors.As(err, &badURL): // its text would hold the password
		return fmt.Errorf("%w: the URL of NATS %s is malformed", connect.ErrSetting, location)
	case errors.Is(err, nats.ErrAuthorization):
		return fmt.Errorf("NATS (%s) refused the login: "+
			"set NATS_CREDS, NATS_NKEY, NATS_TOKEN, or NATS_USER and NATS_PASSWORD", location)
	case errors.Is(err, nats.ErrNoServers), errors.Is(err, io.EOF), connect.IsNetworkError(err):
		return fmt.Errorf("%w NATS (%s): %w", connect.ErrUnreachable, location, err)
	}
	return fmt.Errorf("connect to NATS (%s): %w", location, err)
}
