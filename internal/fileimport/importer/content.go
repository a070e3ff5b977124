package importer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/xxh3"
)

const (
	readBufferBytes = 256 << 10
	// blankBytes are white space in UTF-8 and in UTF-16, where every second byte of it is NUL.
	blankBytes         = " \t\r\n\x00"
	byteOrderMarkBytes = "\xef\xbb\xbf\xff\xfe"
)

// content reads the bytes of an open file, decompressed if it is gzipped. The file may still be growing.
type content struct {
	file *os.File
}

func (c content) isGzipped() bool {
	var magic [2]byte
	_, _ = c.file.ReadAt(magic[:], 0) // a read error recurs in the caller's next read
	return string(magic[:]) == "\x1f\x8b"
}

// newReader returns the content of the file's first fileSize bytes.
func (c content) newReader(fileSize int64) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(io.NewSectionReader(c.file, 0, fileSize), readBufferBytes)
	if !c.isGzipped() {
		return raw, nil
	}
	decompressed, err := gzip.NewReader(raw)
	return bufio.NewReaderSize(decompressed, readBufferBytes), err
}

// newLiveReader returns the content up to the file's current end.
func (c content) newLiveReader() (*bufio.Reader, error) { return c.newReader(math.MaxInt64) }

// readHead returns the content's first maxHeadBytes, or all of it if it is shorter.
func (c content) readHead() ([]byte, error) {
	reader, err := c.newLiveReader()
	if err != nil {
		return nil, err
	}
	head, err := reader.Peek(maxHeadBytes)
	return head, ignoreEOF(err)
}

// readRange returns up to length bytes at offset in a file that is not gzipped.
func (c content) readRange(offset, length int64) ([]byte, error) {
	buffer := make([]byte, length)
	n, err := c.file.ReadAt(buffer, offset)
	return buffer[:n], ignoreEOF(err)
}

// fingerprint identifies the content of a file at one moment.
type fingerprint struct {
	version version
	size    int64 // of the content; for a JSON array it exceeds version.length
	// unterminated means that the content does not end with a line break, so its last line may be incomplete.
	unterminated bool
}

// computeFingerprint returns the fingerprint of the file's first fileSize bytes, whose hash is fileHash.
// It reads all of the file only if that is gzipped or a JSON array.
func (c content) computeFingerprint(fileSize int64, fileHash string) (fingerprint, error) {
	head, err := c.readHead()
	if err != nil {
		return fingerprint{}, err
	}
	if !c.isGzipped() && !startsWithArray(head) {
		tail, err := c.readRange(max(0, fileSize-2), min(2, fileSize))
		return fingerprint{newVersion(head, fileSize, fileHash), fileSize, !endsWithLineBreak(tail)}, err
	}
	reader, err := c.newReader(fileSize)
	if err != nil {
		return fingerprint{}, err
	}
	// The end of the content is held back from the hash until it is known to be the end.
	hash := xxh3.New()
	var hashedBytes int64
	for {
		window, err := reader.Peek(readBufferBytes)
		if err == nil {
			n, _ := hash.Write(window[:readBufferBytes/2])
			_, _ = reader.Discard(n) // the bytes are buffered
			hashedBytes += int64(n)
			continue
		}
		if !errors.Is(err, io.EOF) {
			return fingerprint{}, err
		}
		result := fingerprint{size: hashedBytes + int64(len(window)), unterminated: !endsWithLineBreak(window)}
		elements, isClosed := bytes.CutSuffix(bytes.TrimRight(window, blankBytes), []byte("]"))
		if isClosed && startsWithArray(head) { // an array grows before its closing bracket
			window = bytes.TrimRight(elements, blankBytes)
		}
		_, _ = hash.Write(window)
		result.version = newVersion(head, hashedBytes+int64(len(window)), formatHash(hash.Sum128()))
		return result, nil
	}
}

func startsWithArray(head []byte) bool {
	start := 0
	for start < len(head) && bytes.IndexByte([]byte(blankBytes+byteOrderMarkBytes), head[start]) >= 0 {
		start++
	}
	return bytes.HasPrefix(head[start:], []byte("["))
}

func endsWithLineBreak(data []byte) bool {
	data = bytes.TrimSuffix(data, []byte{0}) // UTF-16LE
	return len(data) > 0 && isLineBreak(data[len(data)-1])
}

func isLineBreak(c byte) bool { return c == '\n' || c == '\r' }

func formatHash(hash xxh3.Uint128) string { return fmt.Sprintf("%x", hash.Bytes()) }

// ignoreEOF returns nil for the end of a file, and for the end of gzip data that is still being written.
func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}
