package natshost

import (
	"errors"
	"fmt"
	"os"

	"github.com/nats-io/nkeys"

	"github.com/tallyline/tallyline/internal/servers/embedded"
)

// SeedFileName is the file in the data directory with the NKey seed that gives full access to the embedded NATS.
const SeedFileName = "nats.nk"

// loadOrCreateKey returns the directory's NKey, and generates it on first use.
func loadOrCreateKey(directory embedded.DataDirectory) (nkeys.KeyPair, error) {
	path := directory.Path(SeedFileName)
	var seed []byte
	err := directory.WithMutex(func() (err error) {
		seed, err = os.ReadFile(path)
		if len(seed) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		key, err := nkeys.CreateUser()
		if err != nil {
			return err
		}
		seed, err = key.Seed()
		if err != nil {
			return err
		}
		return os.WriteFile(path, seed, 0o600)
	})
	if err != nil {
		return nil, fmt.Errorf("the embedded NATS's credentials: %w", err)
	}
	key, err := nkeys.ParseDecoratedUserNKey(seed)
	if err != nil {
		return nil, fmt.Errorf("%s is not an NKey user seed: stop all commands, and delete it", path)
	}
	return key, nil
}
