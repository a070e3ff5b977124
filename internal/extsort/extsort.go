// Package extsort sorts more records than fit in memory. It writes sorted runs to a temporary file, and merges them.
package extsort

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
)

const (
	recordOverheadBytes = 40       // the size of a Record
	readBufferBytes     = 16 << 10 // for each run during the merge
	headerBytes         = 8 + 4 + 4
)

// Record is ordered by Key and then by Name.
type Record struct {
	Key   int64
	Name  string
	Value string
}

// Compare returns the order of two records.
func Compare(a, b Record) int {
	if a.Key != b.Key {
		return cmp.Compare(a.Key, b.Key)
	}
	return strings.Compare(a.Name, b.Name)
}

// Sorter collects records, and returns them in order. The caller must call Close.
type Sorter struct {
	maxBufferBytes int
	buffer         []Record
	bufferBytes    int
	file           *os.File // nil until the buffer first fills
	fileBytes      int64
	runs           []*io.SectionReader
}

// New returns a sorter that keeps about maxBufferBytes of records in memory.
func New(maxBufferBytes int) *Sorter { return &Sorter{maxBufferBytes: maxBufferBytes} }

// Add adds a record.
func (s *Sorter) Add(record Record) error {
	s.buffer = append(s.buffer, record)
	s.bufferBytes += recordOverheadBytes + len(record.Name) + len(record.Value)
	if s.bufferBytes < s.maxBufferBytes {
		return nil
	}
	return s.writeRun()
}

// writeRun moves the buffer's records to the end of the file, in order.
func (s *Sorter) writeRun() error {
	if s.file == nil {
		file, err := os.CreateTemp("", "tally-sort-")
		if err != nil {
			return fmt.Errorf("sorting needs a temporary file (TMPDIR selects its directory): %w", err)
		}
		s.file = file
		_ = os.Remove(file.Name()) // so that a killed process leaves no file; Close covers a system that refuses this
	}
	slices.SortFunc(s.buffer, Compare)
	writer, start := bufio.NewWriterSize(s.file, 4*readBufferBytes), s.fileBytes
	for _, record := range s.buffer {
		encoded := binary.LittleEndian.AppendUint64(writer.AvailableBuffer(), uint64(record.Key))
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(len(record.Name)))
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(len(record.Value)))
		encoded = append(append(encoded, record.Name...), record.Value...)
		_, _ = writer.Write(encoded) // Flush returns the error
		s.fileBytes += int64(len(encoded))
	}
	s.runs = append(s.runs, io.NewSectionReader(s.file, start, s.fileBytes-start))
	s.buffer = s.buffer[:0]
	s.bufferBytes = 0
	return writer.Flush()
}

// Sorted yields every record in order, or stops after an error. Call it once, after the last Add.
func (s *Sorter) Sorted() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if s.file != nil {
			if err := s.mergeRuns(yield); err != nil {
				yield(Record{}, err)
			}
			return
		}
		slices.SortFunc(s.buffer, Compare)
		for _, record := range s.buffer {
			if !yield(record, nil) {
				return
			}
		}
	}
}

func (s *Sorter) mergeRuns(yield func(Record, error) bool) error {
	if len(s.buffer) > 0 {
		if err := s.writeRun(); err != nil {
			return err
		}
	}
	s.buffer = nil
	cursors := make(cursorHeap, len(s.runs))
	for i, run := range s.runs {
		cursors[i] = &runCursor{reader: bufio.NewReaderSize(run, readBufferBytes)}
		if err := cursors[i].readRecord(); err != nil {
			return err
		}
	}
	heap.Init(&cursors)
	for len(cursors) > 0 && yield(cursors[0].record, nil) {
		switch err := cursors[0].readRecord(); {
		case err == nil:
			heap.Fix(&cursors, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&cursors)
		default:
			return err
		}
	}
	return nil
}

// Close deletes the temporary file.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// runCursor is the next record of one run.
type runCursor struct {
	reader  *bufio.Reader
	record  Record
	scratch []byte
}

// readRecord returns io.EOF at the end of the run.
func (c *runCursor) readRecord() error {
	header, err := c.reader.Peek(headerBytes)
	if err != nil {
		return err
	}
	nameEnd := int(binary.LittleEndian.Uint32(header[8:]))
	length := headerBytes + nameEnd + int(binary.LittleEndian.Uint32(header[12:]))
	c.scratch = slices.Grow(c.scratch[:0], length)[:length]
	if _, err := io.ReadFull(c.reader, c.scratch); err != nil {
		return err
	}
	text := string(c.scratch[headerBytes:])
	c.record = Record{Key: int64(binary.LittleEndian.Uint64(c.scratch)), Name: text[:nameEnd], Value: text[nameEnd:]}
	return nil
}

// cursorHeap implements heap.Interface.
type cursorHeap []*runCursor

func (h cursorHeap) Len() int           { return len(h) }
func (h cursorHeap) Less(i, j int) bool { return Compare(h[i].record, h[j].record) < 0 }
func (h cursorHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(cursor any)   { *h = append(*h, cursor.(*runCursor)) }

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
