package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// NewClient makes a client with the settings that all Tallyline clients share. It does
// not connect.
func NewClient(options redis.UniversalOptions) redis.UniversalClient {
	logging.Disable() // each failure also comes back as an error
	options.ContextTimeoutEnabled = true
	options.DialTimeout = cmp.Or(options.DialTimeout, 3*time.Second)
	options.DialerRetries = 1 // commands are retried, and their dials with them
	// Each of these would cost every connection a round trip.
	options.DisableIdentity = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewUniversalClient(&options)
}

// Redis connects to the server at a URL, and asks it whether it is part of a
// cluster. docs/operations.md lists the forms that the URL takes.
func Redis(ctx context.Context, url string) (redis.UniversalClient, error) {
	options, err := parseRedisURL(url)
	if err != nil {
		return nil, fmt.Errorf("%w: the Redis URL: %w", ErrSetting, err)
	}
	client, mode, err := connectToFirstReachable(ctx, *options)
	if err != nil {
		return nil, describeConnectError(err, options)
	}
	if mode != "sentinel" && mode != "cluster" {
		return client, nil
	}
	_ = client.Close()
	if mode == "sentinel" {
		return nil, fmt.Errorf("%w: %s is a Sentinel: add ?master_name=NAME to the Redis URL",
			ErrSetting, options.Addrs[0])
	}
	if options.DB != 0 { // go-redis's cluster client ignores it, although Valkey 9 supports it
		return nil, newClusterDatabaseError(options.DB)
	}
	options.IsClusterMode = true
	return NewClient(*options), nil
}

func newClusterDatabaseError(database int) error {
	return fmt.Errorf("%w: the Redis URL selects database %d, but only database 0 of a cluster is supported: "+
		"remove the number, and separate deployments with namespace", ErrSetting, database)
}

// connectToFirstReachable returns a client of the first address that answers, and that server's mode.
func connectToFirstReachable(
	ctx context.Context, options redis.UniversalOptions,
) (client redis.UniversalClient, mode string, err error) {
	for _, addr := range options.Addrs {
		attempt := options
		if options.MasterName == "" {
			attempt.Addrs = []string{addr}
		}
		client = NewClient(attempt)
		mode, err = getServerMode(ctx, client)
		if err == nil {
			return client, mode, nil
		}
		_ = client.Close()
		if options.MasterName != "" {
			break // that client has asked every Sentinel
		}
	}
	return nil, "", err
}

// getServerMode uses HELLO, which, unlike INFO and CLUSTER, no ACL can forbid.
func getServerMode(ctx context.Context, client redis.UniversalClient) (string, error) {
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello")
	err := client.Process(ctx, hello)
	if redis.HasErrorPrefix(err, "unknown command") {
		return "", nil // a proxy, or a server that the worker will refuse by its version
	}
	mode, _ := hello.Val()["mode"].(string)
	return mode, err
}

func describeConnectError(err error, options *redis.UniversalOptions) error {
	addr := strings.Join(options.Addrs, ", ")
	switch {
	case errors.Is(err, redis.Nil):
		return fmt.Errorf("%w: no Sentinel at %s knows the master_name %q", ErrSetting, addr, options.MasterName)
	case redis.HasErrorPrefix(err, "SELECT is not allowed in cluster mode"):
		return newClusterDatabaseError(options.DB)
	case redis.IsAuthError(err):
		return fmt.Errorf("the Redis at %s refused the login: give the right one as "+
			"redis://USER:PASSWORD@host:port (and a Sentinel's as ?sentinel_password=)", addr)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w Redis at %s: it closed the connection; if it uses TLS, write rediss://",
			ErrUnreachable, addr)
	case IsNetworkError(err), strings.Contains(err.Error(), "sentinels"):
		return fmt.Errorf("%w Redis at %s: %w", ErrUnreachable, addr, err)
	}
	return fmt.Errorf("connect to Redis at %s: %w", addr, err)
}
