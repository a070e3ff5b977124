package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

const (
	// versionKeyPrefix starts the key file.HEAD.LENGTH.HASH of a version's checkpoint.
	versionKeyPrefix = "file."
	// format1KeyPrefix starts the key import.HASH that stored format 1 has. HASH covers the file's bytes as they
	// are on disk, and the length is not recorded.
	format1KeyPrefix = "import."
	maxHeadBytes     = 16 << 10
)

// headLengths are the lengths of a content's start by which versions are indexed. A version is indexed by the
// longest that it has, so finding every version that a file could begin with takes one listing for each length.
var headLengths = []int64{0, 32, 512, maxHeadBytes}

// version is the content that a file had when it was imported.
type version struct {
	key    string // of its checkpoint
	length int64
	hash   string
}

func newVersion(head []byte, length int64, hash string) version {
	headKeys := listHeadKeys(head[:min(int64(len(head)), length)])
	return version{key: fmt.Sprintf("%s.%d.%s", headKeys[len(headKeys)-1], length, hash), length: length, hash: hash}
}

func parseVersion(key string) (version, error) {
	tokens := strings.Split(key, ".")
	if len(tokens) != 4 {
		return version{}, fmt.Errorf("the checkpoint key %q does not have the form file.HEAD.LENGTH.HASH", key)
	}
	length, err := strconv.ParseInt(tokens[2], 10, 64)
	return version{key: key, length: length, hash: tokens[3]}, err
}

// listHeadKeys returns file.HEAD for each of headLengths that head has.
func listHeadKeys(head []byte) (keys []string) {
	for _, length := range headLengths {
		if length <= int64(len(head)) {
			keys = append(keys, fmt.Sprintf("%s%016x", versionKeyPrefix, xxh3.Hash(head[:length])))
		}
	}
	return keys
}

// prefix is an imported version that a file begins with.
type prefix struct {
	version
	endsMidLine bool // its last line has no line break, and the file continues that line
}

// prefixFinder finds the imported versions that one file begins with. It caches each comparison, so the file is read
// only when a version is listed that has the same head and has not been compared yet.
type prefixFinder struct {
	store   *checkpointStore
	content content

	compared        map[string]*prefix // by key; nil if the file does not begin with that version
	maxListedLength int64              // of the versions with the same head as the file
	format1Prefixes []prefix
	format1Searched bool
}

func newPrefixFinder(store *checkpointStore, content content) *prefixFinder {
	return &prefixFinder{store: store, content: content, compared: map[string]*prefix{}}
}

// findLongest returns the longest version that the file currently begins with, or one with an empty key, and the
// control stream's last sequence before the search.
func (f *prefixFinder) findLongest(ctx context.Context) (longest prefix, lastSequence uint64, err error) {
	if err := f.searchFormat1(ctx); err != nil {
		return prefix{}, 0, err
	}
	head, err := f.content.readHead()
	if err != nil {
		return prefix{}, 0, err
	}
	var filters []string
	for _, headKey := range listHeadKeys(head) {
		filters = append(filters, headKey+".>")
	}
	keys, lastSequence, err := f.store.listKeys(ctx, filters...)
	if err != nil {
		return prefix{}, 0, err
	}
	if err := f.compareVersions(keys); err != nil {
		return prefix{}, 0, err
	}
	matches := slices.Clone(f.format1Prefixes)
	for _, key := range keys {
		if match := f.compared[key]; match != nil {
			matches = append(matches, *match)
		}
	}
	for _, match := range matches {
		if match.length >= longest.length {
			longest = match
		}
	}
	return longest, lastSequence, nil
}

// compareVersions compares the file with the versions that are not in f.compared, in one pass. It drops all other
// keys from f.compared.
func (f *prefixFinder) compareVersions(keys []string) error {
	info, err := f.content.file.Stat()
	if err != nil {
		return err
	}
	isGzipped := f.content.isGzipped()
	compared := make(map[string]*prefix, len(keys))
	var candidates []version
	for _, key := range keys {
		candidate, err := parseVersion(key)
		if err != nil {
			return err
		}
		f.maxListedLength = max(f.maxListedLength, candidate.length)
		if match, found := f.compared[key]; found {
			compared[key] = match
		} else if isGzipped || candidate.length <= info.Size() {
			candidates = append(candidates, candidate)
		}
	}
	f.compared = compared
	if len(candidates) == 0 {
		return nil
	}
	slices.SortFunc(candidates, func(a, b version) int { return cmp.Compare(a.length, b.length) })
	reader, err := f.content.newLiveReader()
	if err != nil {
		return err
	}
	hash := xxh3.New()
	var offset int64
	for _, candidate := range candidates {
		n, err := io.CopyN(hash, reader, max(0, candidate.length-1-offset))
		offset += n
		if ignoreEOF(err) != nil {
			return err
		}
		// The version's last byte, and the file's next one.
		boundary, err := reader.Peek(2)
		if ignoreEOF(err) != nil {
			return err
		}
		compared[candidate.key] = nil
		if len(boundary) == 0 {
			continue
		}
		candidateHash := *hash
		_, _ = candidateHash.Write(boundary[:1])
		if formatHash(candidateHash.Sum128()) == candidate.hash {
			compared[candidate.key] = &prefix{candidate, !slices.ContainsFunc(boundary, isLineBreak)}
		}
	}
	return nil
}

// searchFormat1 finds the format 1 checkpoints whose file ended at one of this file's line breaks. As their lengths
// are unknown, it tests the hash before and after each line break.
func (f *prefixFinder) searchFormat1(ctx context.Context) error {
	if f.format1Searched {
		return nil
	}
	keys, _, err := f.store.listKeys(ctx, format1KeyPrefix+"*")
	if err != nil {
		return err
	}
	keysByHash := map[string]string{}
	for _, key := range keys {
		if hash, err := hex.DecodeString(strings.TrimPrefix(key, format1KeyPrefix)); err == nil {
			keysByHash[string(hash)] = key
		}
	}
	if len(keysByHash) > 0 {
		f.format1Prefixes, err = f.findLineAlignedPrefixes(keysByHash)
	}
	f.format1Searched = err == nil
	return err
}

func (f *prefixFinder) findLineAlignedPrefixes(keysByHash map[string]string) (prefixes []prefix, err error) {
	reader, err := f.content.newLiveReader()
	if err != nil {
		return nil, err
	}
	hash := xxh3.New()
	var offset int64
	for {
		line, err := reader.ReadSlice('\n')
		textLength := len(bytes.TrimRight(line, "\r\n"))
		for _, part := range [][]byte{line[:textLength], line[textLength:]} {
			_, _ = hash.Write(part)
			offset += int64(len(part))
			sum := hash.Sum128().Bytes()
			if key, found := keysByHash[string(sum[:])]; found {
				prefixes = append(prefixes, prefix{version: version{key: key, length: offset}})
			}
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return prefixes, ignoreEOF(err)
		}
	}
}
