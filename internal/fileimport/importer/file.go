package importer

import (
	"errors"
	"fmt"
	"os"

	"github.com/tallyline/tallyline/internal/fileimport/records"
)

// File is an input that has been checked, and is ready to be imported.
type File struct {
	// Records has the name, the notes and the events. Import may replace it, if the file has grown.
	Records *records.File

	path        string
	options     records.Options
	content     content // its file is nil for a pipe
	fingerprint fingerprint
}

// Open checks the file at path, or standard input. The caller must Close it.
func Open(path string, options records.Options) (*File, error) {
	f := &File{path: path, options: options}
	if err := f.open(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *File) open() (err error) {
	var fileSize int64
	options := f.options
	options.Progress = func(read, size int64) error {
		fileSize = size
		if f.options.Progress == nil {
			return nil
		}
		return f.options.Progress(read, size)
	}
	before, statErr := os.Stat(f.path)
	f.Records, err = records.Open(f.path, options)
	if err != nil || f.IsPipe() {
		return err
	}
	f.content.file, err = os.Open(f.path)
	if err != nil {
		return err
	}
	after, err := f.content.file.Stat()
	if err := errors.Join(statErr, err); err != nil {
		return err
	}
	if !os.SameFile(before, after) {
		return fmt.Errorf("%s: it was replaced while it was being read", f.path)
	}
	f.fingerprint, err = f.content.computeFingerprint(fileSize, f.Records.Hash)
	return err
}

// IsPipe reports whether the input can be read only once. Import does not take such a file.
func (f *File) IsPipe() bool { return f.Records.Hash == "" }

// Close releases the file.
func (f *File) Close() (err error) {
	if f.Records != nil {
		err = f.Records.Close()
	}
	if f.content.file != nil {
		err = errors.Join(err, f.content.file.Close())
	}
	f.content.file = nil
	return err
}

func (f *File) newSnapshot() snapshot {
	return snapshot{fingerprint: f.fingerprint, options: f.options, format1Key: format1KeyPrefix + f.Records.Hash,
		events: &eventSource{
			each: f.Records.Each, count: f.Records.Count, options: f.options,
			columns: f.Records.Columns(), unterminated: f.fingerprint.unterminated,
		},
	}
}
