// Package records reads JSON Lines, JSON documents, CSV, TSV and web server access logs, gzipped or not, and yields
// each event as one line of JSON. Its memory does not grow with the file.
//
// A file is read twice. Open validates it, so that any error or ambiguity is reported before the first event is
// used. Each then yields the events.
package records

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/schema"
	"github.com/tallyline/tallyline/schema/event"
)

// Stdin is the path that names standard input.
const Stdin = "-"

// defaultMaxBytes is the highest max_payload that a NATS server accepts.
const defaultMaxBytes = 64 << 20

// Options says how a file's fields are used. With none set, cells are not normalized.
type Options struct {
	Fields map[string]schema.FieldUse // names to match, and which hold numbers or times
	// Needs lists the required fields of each view. A table is refused if it lacks one for every view.
	Needs [][]string
	// RequiredValues lists, for each view, the fields of which a single missing one makes it reject an event.
	RequiredValues [][]string
	HasIDs         bool           // events.id is set
	KeepTimes      bool           // events.time_format is set, so times are not normalized
	Zone           *time.Location // if set, a table's times that the zone skips or repeats are noted
	Spelling
	MaxBytes int       // of one event; default 64 MiB
	Stdin    io.Reader // default os.Stdin
	// Progress receives the bytes read on each pass; size is -1 if unknown. An error stops the pass.
	Progress func(read, size int64) error
}

// OptionsFor returns the options for a configuration.
func OptionsFor(cfg *schema.Config) Options {
	options := Options{Fields: cfg.Fields(), KeepTimes: cfg.Events.TimeFormat != "", HasIDs: cfg.Events.ID != nil}
	if zone, err := event.LoadZone(cfg.Events.Timezone); err == nil && zone != time.UTC {
		options.Zone = zone
	}
	for _, view := range cfg.Views {
		required := append([]string{cfg.Events.Time, view.Value, view.At}, view.MemberFields()...)
		options.Needs = append(options.Needs, required)
		values := []string{cfg.Events.Time, view.Value, view.Member} // a composite member may lack a part
		if view.Cancel == nil {
			values = append(values, view.At)
		}
		options.RequiredValues = append(options.RequiredValues, values)
	}
	return options
}

// Format is the syntax of a file.
type Format uint8

// The formats.
const (
	FormatJSON      Format = iota // JSON Lines, an array, or pretty-printed objects
	FormatTable                   // CSV, TSV or another separator, with a header
	FormatAccessLog               // Common or Combined Log Format
)

// File is an input that is ready to be read.
type File struct {
	Name   string
	Format Format
	// Hash identifies the file's bytes. It is empty for a pipe and for standard input.
	Hash string
	// Count is the number of events, or -1 for JSON or an access log in a pipe, which is read once, as it arrives.
	Count int64
	// Notes says what was assumed or skipped, for the user to read.
	Notes []string

	options Options
	file    *os.File    // nil if pipe is set
	size    int64       // at the time of Open: a file may grow
	pipe    *lineReader // set if Count is -1
	closer  io.Closer   // nil for standard input
	table   *table      // set for FormatTable
	hash    xxh3.Uint128
}

// Open validates the file at path, or standard input. The caller must Close it.
func Open(path string, options Options) (*File, error) {
	options.MaxBytes = cmp.Or(options.MaxBytes, defaultMaxBytes)
	f := &File{Name: path, Count: -1, options: options}
	if err := f.openPath(path); err != nil {
		return nil, errors.Join(f.wrapError(err), f.Close())
	}
	return f, nil
}

func (f *File) openPath(path string) error {
	if path == Stdin {
		f.Name = "standard input"
		return f.openPipe(cmp.Or[io.Reader](f.options.Stdin, os.Stdin))
	}
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err) // without the path, which wrapError adds
	}
	f.closer = file
	switch info, err := file.Stat(); {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("is a directory: name the files in it")
	case !info.Mode().IsRegular():
		return f.openPipe(file)
	default:
		f.file, f.size = file, info.Size()
	}
	if err := f.validate(); err != nil {
		return err
	}
	f.Hash = fmt.Sprintf("%x", f.hash.Bytes())
	return nil
}

// openPipe streams JSON and access logs, but copies a table to a temporary file: its last row may decide how its
// first is read.
func (f *File) openPipe(pipe io.Reader) error {
	input, err := f.newLineReader(pipe, -1)
	if err != nil {
		return err
	}
	f.Format, err = detectFormat(f.Name, input)
	if err != nil {
		return err
	}
	if f.Format != FormatTable {
		f.pipe = input
		return nil
	}
	f.file, err = os.CreateTemp("", "tallyline-*")
	if err != nil {
		return err
	}
	if err := os.Remove(f.file.Name()); err != nil { // so that no crash leaves it behind
		return err
	}
	f.size, err = io.Copy(f.file, input.buffer)
	if err != nil {
		return fmt.Errorf("copying the table to %s: %w", os.TempDir(), err)
	}
	return f.validate()
}

// validate is the first pass. It sets Format, Count and hash.
func (f *File) validate() (err error) {
	f.hash, err = f.readFromStart(f.validateContent)
	return err
}

func (f *File) validateContent(input *lineReader) (err error) {
	f.Format, err = detectFormat(f.Name, input)
	if err != nil {
		return err
	}
	if f.Format != FormatTable {
		return f.countEvents(input)
	}
	f.table, err = findTable(f, input)
	if err != nil {
		return err
	}
	f.Count, err = f.table.validateRows(input)
	return err
}

func (f *File) countEvents(input *lineReader) error {
	var arrayName string
	f.Count = 0
	err := f.readEvents(input, func(event []byte) error {
		f.Count++
		if f.Count == 1 {
			arrayName = findArrayOfObjects(event)
		}
		return nil
	})
	if f.Count == 1 && arrayName != "" {
		f.addNotef("the whole file is one event; if its list %q holds the events, extract them first, "+
			"as with jq -c '.[%[1]q][]'", arrayName)
	}
	return err
}

// readFromStart calls read with the whole file, and returns the hash of the bytes that were read.
func (f *File) readFromStart(read func(*lineReader) error) (xxh3.Uint128, error) {
	hash := xxh3.New()
	input, err := f.newLineReader(io.TeeReader(io.NewSectionReader(f.file, 0, f.size), hash), f.size)
	if err == nil {
		err = read(input)
	}
	return hash.Sum128(), err
}

// Each calls yield with every event in turn, and stops at its first error. The bytes are valid until yield returns.
// A malformed line of JSON or of an access log is yielded unchanged, for the worker to reject.
func (f *File) Each(yield func(event []byte) error) error {
	if f.pipe != nil {
		return f.wrapError(f.readEvents(f.pipe, yield))
	}
	hash, err := f.readFromStart(func(input *lineReader) error {
		input.isValidated = true
		return f.readEvents(input, yield)
	})
	if err == nil && hash != f.hash {
		err = errors.New("it changed while it was being read")
	}
	return f.wrapError(err)
}

func (f *File) readEvents(input *lineReader, yield func([]byte) error) error {
	switch f.Format {
	case FormatTable:
		return f.table.readEvents(input, yield)
	case FormatAccessLog:
		return f.readAccessLog(input, yield)
	default:
		return f.readJSON(input, yield)
	}
}

// Use replaces Options.Fields and validates the table again. It is for a caller that chooses fields from the content.
func (f *File) Use(fields map[string]schema.FieldUse) error {
	f.options.Fields = fields
	f.Notes = nil
	return f.wrapError(f.validate())
}

// Columns returns a table's field names in their order, or nil for another format.
func (f *File) Columns() []string {
	if f.table == nil {
		return nil
	}
	return f.table.getColumnNames()
}

// Close releases the file.
func (f *File) Close() (err error) {
	if f.file != nil && f.closer != io.Closer(f.file) {
		err = f.file.Close()
	}
	if f.closer != nil {
		err = errors.Join(err, f.closer.Close())
	}
	return err
}

func (f *File) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.Name, err)
}

func (f *File) addNotef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}

func newTooLargeError(line int64, maxBytes int) error {
	return fmt.Errorf("line %d: the event is over the limit of %d bytes: "+
		"shorten it, or raise max_payload on the NATS server", line, maxBytes)
}
