package connect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/redis/go-redis/v9"
)

// parseRedisURL extracts Tallyline's own parameters (several addresses,
// Sentinel, certificates) and leaves the rest to go-redis.
func parseRedisURL(text string) (*redis.UniversalOptions, error) {
	parsed, err := ParseURL(text, "redis")
	if err != nil {
		return nil, err
	}
	parameters, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return nil, errors.New("its parameters are not percent-encoded name=value pairs")
	}
	popParameter := func(name string) string {
		defer parameters.Del(name)
		return parameters.Get(name)
	}
	options := &redis.UniversalOptions{
		Addrs:            parameters["addr"],
		MasterName:       popParameter("master_name"),
		SentinelUsername: popParameter("sentinel_username"),
		SentinelPassword: popParameter("sentinel_password"),
	}
	parameters.Del("addr")
	files := tlsSettings{
		authority:   popParameter("tls_ca"),
		certificate: popParameter("tls_cert"),
		key:         popParameter("tls_key"),
		serverName:  popParameter("tls_server_name"),
	}

	parsed.RawQuery = parameters.Encode()
	standard, err := redis.ParseURL(parsed.String())
	if err != nil {
		return nil, err
	}
	options.Addrs = append([]string{standard.Addr}, options.Addrs...)
	options.Username = standard.Username
	options.Password = standard.Password
	options.DB = standard.DB
	options.ClientName = standard.ClientName
	options.PoolSize = standard.PoolSize
	options.MaxRetries = standard.MaxRetries
	options.DialTimeout = standard.DialTimeout
	options.ReadTimeout = standard.ReadTimeout
	options.WriteTimeout = standard.WriteTimeout
	options.TLSConfig = standard.TLSConfig
	if options.TLSConfig != nil {
		return options, files.apply(options.TLSConfig)
	}
	if files != (tlsSettings{}) {
		return nil, errors.New("the tls_ parameters need rediss://")
	}
	return options, nil
}

type tlsSettings struct{ authority, certificate, key, serverName string }

func (s tlsSettings) apply(config *tls.Config) error {
	config.ServerName = s.serverName // empty: each node is checked against its own address
	if s.authority != "" {
		text, err := os.ReadFile(s.authority)
		if err != nil {
			return fmt.Errorf("tls_ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return fmt.Errorf("tls_ca: %s holds no PEM certificate", s.authority)
		}
	}
	if s.certificate != "" || s.key != "" {
		pair, err := tls.LoadX509KeyPair(s.certificate, s.key)
		if err != nil {
			return fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}
