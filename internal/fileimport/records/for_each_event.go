package records

import (
	"context"
	"errors"
)

// ForEachEvent calls visit with each event in the file at path, until ctx ends. It returns the file's Notes.
func ForEachEvent(ctx context.Context, path string, options Options, visit func(event []byte)) ([]string, error) {
	file, err := Open(path, options)
	if err != nil {
		return nil, err
	}
	err = file.Each(func(event []byte) error {
		visit(event)
		return ctx.Err()
	})
	return file.Notes, errors.Join(err, file.Close())
}
