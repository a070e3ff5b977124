package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tallyline/tallyline/internal/fileimport/records"
)

const (
	// preambleBytes bounds the file's first lines that are parsed before each chunk. They give the chunk its format,
	// its header, and the evidence that decides ambiguous cells.
	preambleBytes = 128 << 10
	chunkBytes    = 4 << 20
	// overlapBytes is how much of the imported content is read again to detect that the file was rewritten.
	overlapBytes = 1 << 10
)

// tailReader cuts what is appended to one open file into chunks of complete lines.
type tailReader struct {
	content content
	info    os.FileInfo
	finder  *prefixFinder
	options records.Options

	offset     int64       // the content before it is imported
	hash       xxh3.Hasher // of that content
	eventCount int64       // in that content
	overlap    []byte      // its last bytes

	preamble           []byte
	preambleEventCount int64

	unterminatedEnd int64 // the size at which a last line with no line break was imported
	lastGrowth      time.Time
	lastSize        int64
}

// chunk is the lines at a tailReader's offset, and the snapshot of the file that ends with them.
type chunk struct {
	data     []byte
	hash     xxh3.Hasher
	snapshot snapshot
}

func openTailReader(path string, store *checkpointStore, options records.Options) (*tailReader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	options.Progress = nil
	return &tailReader{
		content: content{file}, info: info, finder: newPrefixFinder(store, content{file}),
		options: options, hash: *xxh3.New(),
	}, nil
}

func (t *tailReader) close() {
	if t != nil {
		_ = t.content.file.Close() // it was only read
	}
}

// isRewritten reports whether the file no longer has the imported content, even if it has grown past its old size.
func (t *tailReader) isRewritten() bool {
	length := int64(len(t.overlap))
	overlap, _ := t.content.readRange(t.offset-length, length) // readChunk meets the same error
	head, _ := t.content.readRange(0, min(overlapBytes, int64(len(t.preamble))))
	return !bytes.Equal(overlap, t.overlap) || !bytes.HasPrefix(t.preamble, head)
}

// readChunk returns the next chunk, or nil if there is no complete one.
func (t *tailReader) readChunk(includeUnterminated bool) (*chunk, error) {
	info, err := t.content.file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() != t.lastSize {
		t.lastSize = info.Size()
		t.lastGrowth = time.Now()
		includeUnterminated = false // the writer is still active
	}
	available := info.Size() - t.offset
	if available <= 0 || info.Size() == t.unterminatedEnd {
		return nil, nil
	}
	limit := int64(chunkBytes)
	if t.offset < preambleBytes {
		limit = preambleBytes
	}
	// The limit doubles until the data holds a complete record.
	for ; ; limit *= 2 {
		data, err := t.content.readRange(t.offset, min(available, limit))
		if err != nil || t.isRewritten() {
			return nil, err
		}
		if t.offset == 0 && !t.isFollowable(data) {
			return nil, errors.New("--follow needs uncompressed UTF-8 text with one event or row after another; " +
				"run `worker publish` on this file each time it has grown")
		}
		isAll := available <= limit
		if !isAll || !includeUnterminated {
			data = data[:bytes.LastIndexByte(data, '\n')+1]
		}
		next, err := t.parseChunk(data)
		// An odd number of quotes suggests that the data ends inside a quoted cell with a line break.
		if err != nil && bytes.Count(data, []byte(`"`))%2 == 0 {
			return nil, err
		}
		switch {
		case next != nil:
			return next, nil
		case limit > int64(t.options.MaxBytes)+chunkBytes:
			tooLong := fmt.Errorf("the line at byte %d is over the limit of %d bytes", t.offset, t.options.MaxBytes)
			return nil, cmp.Or(err, tooLong)
		case isAll:
			return nil, nil
		}
	}
}

func (t *tailReader) isFollowable(head []byte) bool {
	isUTF16 := bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
	return !isUTF16 && !t.content.isGzipped() && !startsWithArray(head)
}

// parseChunk returns data as a chunk, or nil if it has no line that can be imported yet.
func (t *tailReader) parseChunk(data []byte) (*chunk, error) {
	if len(data) == 0 {
		return nil, nil
	}
	events, columns, err := t.parseEvents(data)
	if err != nil {
		return nil, err
	}
	// A table's last row is left out if it looks like a row of totals, but is an event once another row follows.
	// So a chunk must end with a row that is an event.
	if columns != nil && len(events) < bytes.Count(data, []byte("\n")) {
		withoutLast := data[:bytes.LastIndexByte(bytes.TrimRight(data, "\r\n"), '\n')+1]
		earlier, _, err := t.parseEvents(withoutLast)
		if err == nil && len(earlier) >= len(events) {
			return t.parseChunk(withoutLast)
		}
	}

	next := &chunk{data: data, hash: t.hash}
	_, _ = next.hash.Write(data)
	end := t.offset + int64(len(data))
	head := t.preamble
	if len(head) < maxHeadBytes {
		head = slices.Concat(head, data[:min(len(data), maxHeadBytes)])
	}
	unterminated := !endsWithLineBreak(data)
	next.snapshot = snapshot{
		fingerprint: fingerprint{newVersion(head, end, formatHash(next.hash.Sum128())), end, unterminated},
		options:     t.options,
		followed:    true,
		events: &eventSource{
			first: t.eventCount, count: t.eventCount + int64(len(events)), columns: columns, unterminated: unterminated,
			each: func(yield func([]byte) error) error {
				for _, event := range events {
					if err := yield(event); err != nil {
						return err
					}
				}
				return nil
			},
		},
	}
	return next, nil
}

// parseEvents returns the events in data, which is parsed after the preamble.
func (t *tailReader) parseEvents(data []byte) (events [][]byte, columns []string, err error) {
	input := io.MultiReader(bytes.NewReader(t.preamble), bytes.NewReader(data))
	columns, err = parseStream(input, t.options, func(event []byte) error {
		events = append(events, bytes.Clone(event))
		return nil
	})
	if err != nil && t.offset > int64(len(t.preamble)) {
		return nil, nil, fmt.Errorf("after byte %d, which is counted as line %d: %w",
			t.offset, bytes.Count(t.preamble, []byte("\n"))+1, err)
	}
	return events[min(t.preambleEventCount, int64(len(events))):], columns, err
}

// advance moves past a chunk that has been imported.
func (t *tailReader) advance(imported *chunk) {
	fingerprint := imported.snapshot.fingerprint
	if fingerprint.unterminated { // the next chunk starts at the same offset, with the line completed
		t.unterminatedEnd = fingerprint.size
		return
	}
	t.finder.compared[fingerprint.version.key] = &prefix{version: fingerprint.version} // saves a pass over the file
	t.eventCount = imported.snapshot.events.count
	if t.offset < preambleBytes {
		t.preamble = append(t.preamble, imported.data...)
		t.preambleEventCount = t.eventCount
	}
	t.offset = fingerprint.size
	t.hash = imported.hash
	recent := slices.Concat(t.overlap, imported.data[max(0, len(imported.data)-overlapBytes):])
	t.overlap = recent[max(0, len(recent)-overlapBytes):]
}
