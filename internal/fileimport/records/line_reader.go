package records

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headBytes is the size of the read buffer, which bounds the search for a file's format and a table's header.
const headBytes = 256 << 10

const (
	byteOrderMark        = "\ufeff"
	replacementCharacter = "\ufffd"
	codeFence            = "```"
)

// lineReader reads an input as UTF-8 lines that end in a line feed.
type lineReader struct {
	buffer         *bufio.Reader
	file           *File
	line           int64  // the number of the last line read
	longLine       []byte // a line that does not fit buffer
	isValidated    bool   // an earlier pass has checked the encoding
	hasReplacement bool   // a replacement character has been noted
}

func (f *File) newLineReader(source io.Reader, size int64) (*lineReader, error) {
	if f.options.Progress != nil {
		source = &progressReader{source: source, size: size, report: f.options.Progress}
	}
	decoded, err := decodeToUTF8(source)
	if err != nil {
		return nil, describeReadError(err)
	}
	return &lineReader{buffer: bufio.NewReaderSize(&newlineNormalizer{source: decoded}, headBytes), file: f}, nil
}

// decodeToUTF8 decompresses gzip, and decodes the encoding that a byte-order mark names.
func decodeToUTF8(source io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(source, headBytes)
	magic, err := buffered.Peek(2)
	if ignoreEOF(err) != nil {
		return nil, err
	}
	switch {
	case string(magic) == "\x1f\x8b":
		decompressed, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		source = decompressed
	case len(magic) > 0 && magic[0] < utf8.RuneSelf:
		return buffered, nil // no byte-order mark, so the copies that transform makes are not needed
	default:
		source = buffered
	}
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop)), nil
}

// readLine returns the next line without its line feed, valid until the next read.
func (r *lineReader) readLine() ([]byte, error) {
	line, err := r.buffer.ReadSlice('\n')
	if err == nil {
		line = line[:len(line)-1]
	} else {
		line, err = r.finishLine(line, err)
		if err != nil {
			return nil, err
		}
	}
	r.line++
	if hasPrefix(line, byteOrderMark) { // concatenated files keep their marks
		return line[len(byteOrderMark):], nil
	}
	return line, nil
}

// finishLine completes a line that ReadSlice returned with err: a long one, or the last, with no line feed.
func (r *lineReader) finishLine(part []byte, err error) ([]byte, error) {
	r.longLine = append(r.longLine[:0], part...)
	for errors.Is(err, bufio.ErrBufferFull) {
		if len(r.longLine) > r.file.options.MaxBytes {
			return nil, newTooLargeError(r.line+1, r.file.options.MaxBytes)
		}
		part, err = r.buffer.ReadSlice('\n')
		r.longLine = append(r.longLine, part...)
	}
	if err != nil && (len(r.longLine) == 0 || !errors.Is(err, io.EOF)) {
		return nil, describeReadError(err)
	}
	return bytes.TrimSuffix(r.longLine, []byte("\n")), nil
}

// readContentLine returns the next line that is not blank or a code fence, without the spaces and tabs around it.
func (r *lineReader) readContentLine() ([]byte, error) {
	for {
		line, err := r.readLine()
		if err != nil {
			return nil, err
		}
		if len(line) > 0 && (line[0] <= ' ' || line[len(line)-1] <= ' ') {
			line = bytes.Trim(line, " \t")
		}
		if len(line) > 0 && !hasPrefix(line, codeFence) {
			return line, nil
		}
	}
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// checkEncoding refuses content that is not UTF-8, and notes the first replacement character.
func (r *lineReader) checkEncoding(content []byte) error {
	if r.isValidated {
		return nil
	}
	if !utf8.Valid(content) {
		return newEncodingError(r.line)
	}
	if !r.hasReplacement && bytes.Contains(content, []byte(replacementCharacter)) {
		r.hasReplacement = true
		r.file.addNotef("line %d: holds U+FFFD, the mark of a character lost in an earlier conversion", r.line)
	}
	return nil
}

func newEncodingError(line int64) error {
	return fmt.Errorf(`line %d: not UTF-8 text: save the file as "CSV UTF-8", `+
		"or convert it, as in iconv -f WINDOWS-1252 -t UTF-8", line)
}

func describeReadError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip data is cut short: copy or download the file again")
	}
	return err
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// newlineNormalizer replaces CRLF and CR with LF.
type newlineNormalizer struct {
	source  io.Reader
	afterCR bool
	err     error // repeated on each read, because bufio.Reader.Peek consumes an error
}

func (n *newlineNormalizer) Read(p []byte) (written int, err error) {
	if n.err != nil {
		return 0, n.err
	}
	var size int
	size, n.err = n.source.Read(p)
	for rest := p[:size]; len(rest) > 0; {
		if n.afterCR && rest[0] == '\n' {
			rest = rest[1:]
		}
		var before []byte
		before, rest, n.afterCR = bytes.Cut(rest, []byte("\r"))
		written += copy(p[written:], before)
		if n.afterCR {
			p[written] = '\n'
			written++
		}
	}
	return written, n.err
}

// progressReader calls report after each read.
type progressReader struct {
	source          io.Reader
	bytesRead, size int64
	report          func(read, size int64) error
}

func (r *progressReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.bytesRead += int64(n)
	return n, cmp.Or(r.report(r.bytesRead, r.size), err)
}
