package natsconn

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/net/proxy"

	"github.com/tallyline/tallyline/internal/servers/connect"
)

// variables are those of the `nats` tool. Each makes an option of its value.
var variables = []struct {
	name   string
	option func(value string) (nats.Option, error)
}{
	{"NATS_USER", func(user string) (nats.Option, error) {
		if password := os.Getenv("NATS_PASSWORD"); password != "" {
			return nats.UserInfo(user, password), nil
		}
		return nats.Token(user), nil
	}},
	{"NATS_TOKEN", func(token string) (nats.Option, error) { return nats.Token(token), nil }},
	{"NATS_CREDS", func(file string) (nats.Option, error) { return nats.UserCredentials(file), checkFile(file) }},
	{"NATS_NKEY", func(file string) (nats.Option, error) {
		if err := checkFile(file); err != nil {
			return nil, err
		}
		return nats.NkeyOptionFromSeed(file)
	}},
	{"NATS_JWT", func(jwt string) (nats.Option, error) {
		return nats.UserJWTAndSeed(readFileOrLiteral(jwt), readFileOrLiteral(os.Getenv("NATS_SEED"))), nil
	}},
	{"NATS_CERT", func(file string) (nats.Option, error) {
		key := os.Getenv("NATS_KEY")
		if err := checkFile(key); err != nil {
			return nil, fmt.Errorf("needs NATS_KEY, which %w", err)
		}
		return nats.ClientCert(file, key), checkFile(file)
	}},
	{"NATS_CA", func(file string) (nats.Option, error) { return nats.RootCAs(file), checkFile(file) }},
	{"NATS_TIMEOUT", func(text string) (nats.Option, error) {
		timeout, err := time.ParseDuration(text)
		return nats.Timeout(timeout), err
	}},
	{"NATS_SOCKS_PROXY", func(text string) (nats.Option, error) {
		address, err := connect.ParseURL(text, "socks5")
		if err != nil {
			return nil, err
		}
		dialer, err := proxy.FromURL(address, proxy.Direct)
		return nats.SetCustomDialer(dialer), err
	}},
}

func getOptionsFromEnvironment() ([]nats.Option, error) {
	var options []nats.Option
	for _, variable := range variables {
		if value := os.Getenv(variable.name); value != "" {
			option, err := variable.option(value)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", variable.name, err)
			}
			options = append(options, option)
		}
	}
	return options, nil
}

// checkFile leaves the name out of its error: a secret pasted instead of
// its file's name must not reach a log.
func checkFile(name string) error {
	if _, err := os.Stat(name); err != nil {
		return fmt.Errorf("must name a file: %w", errors.Unwrap(err))
	}
	return nil
}

func readFileOrLiteral(value string) string {
	if text, err := os.ReadFile(value); err == nil {
		return strings.TrimSpace(string(text))
	}
	return value
}
