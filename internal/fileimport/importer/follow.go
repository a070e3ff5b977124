package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tallyline/tallyline/internal/fileimport/records"
	"github.com/tallyline/tallyline/internal/natspublish"
)

const (
	followPollInterval = 100 * time.Millisecond
	// rotatedIdleTimeout is how long a rotated file must stay unchanged before its last line counts as complete
	// without a line break.
	rotatedIdleTimeout = time.Second
)

// FollowObserver receives the progress of Follow.
type FollowObserver struct {
	// OnImport is called after each attempt to import a part of the file with the given name.
	OnImport func(name string, result Result)
	// OnNotice is called with a message for the user.
	OnNotice func(message string)
	// OnIdle is called whenever all complete lines are stored. An error ends Follow.
	OnIdle func(ctx context.Context) error
}

// Follow imports the file at path, and then each line that is appended to it, until ctx is done or a permanent
// error occurs. It continues through rotation, truncation and outages of NATS.
func (im *Importer) Follow(ctx context.Context, path string, options records.Options, observer FollowObserver) error {
	f := &follower{importer: im, path: path, options: options, observer: observer}
	defer func() {
		f.current.close()
		f.rotated.close()
	}()
	for {
		err := f.poll(ctx)
		if err == nil {
			err = observer.OnIdle(ctx)
		}
		if errors.Is(err, natspublish.ErrUnavailable) {
			observer.OnNotice(err.Error() + "; retrying")
		} else if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followPollInterval):
		}
	}
}

// follower tracks which files a followed path refers to.
type follower struct {
	importer *Importer
	path     string
	options  records.Options
	observer FollowObserver

	current *tailReader // nil until the path is opened
	// rotated is the file that the path referred to before. It stays open until the next rotation, because the
	// writer appends to it until it reopens the path.
	rotated *tailReader
}

// poll imports all complete lines that are available.
func (f *follower) poll(ctx context.Context) error {
	if err := f.reopenIfChanged(ctx); err != nil {
		return err
	}
	if f.rotated != nil {
		if err := f.drain(ctx, f.rotated, time.Since(f.rotated.lastGrowth) > rotatedIdleTimeout); err != nil {
			return err
		}
	}
	if f.current == nil {
		return nil
	}
	return f.drain(ctx, f.current, false)
}

func (f *follower) reopenIfChanged(ctx context.Context) error {
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, os.ErrNotExist) && (f.current != nil || f.rotated != nil):
		return nil // between the rename and the creation of the next file
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s: --follow needs a regular file", f.path)
	case f.current == nil:
	case !os.SameFile(info, f.current.info):
		f.observer.OnNotice("rotated; following the new file")
		if err := f.retireCurrent(ctx); err != nil {
			return err
		}
		f.current, err = openTailReader(f.path, f.importer.store, f.options)
		return err
	case f.current.isRewritten():
		f.observer.OnNotice("truncated; following it from its start")
		f.current.close()
		f.current = nil
	default:
		return nil
	}
	if err := f.importRotatedCopy(ctx); err != nil {
		return err
	}
	f.current, err = openTailReader(f.path, f.importer.store, f.options)
	return err
}

// retireCurrent makes the current file the rotated one, after importing the rest of the one before.
func (f *follower) retireCurrent(ctx context.Context) error {
	if f.rotated != nil {
		if err := f.drain(ctx, f.rotated, true); err != nil {
			return err
		}
		f.rotated.close()
	}
	f.rotated = f.current
	f.rotated.lastGrowth = time.Now()
	f.current = nil
	return nil
}

// drain imports the lines that tail has not read yet. With includeUnterminated, that includes a last line that has
// no line break.
func (f *follower) drain(ctx context.Context, tail *tailReader, includeUnterminated bool) error {
	for ctx.Err() == nil {
		chunk, err := tail.readChunk(includeUnterminated)
		if err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
		if chunk == nil {
			return nil
		}
		if chunk.snapshot.events.count > 0 { // a header alone must not make the next file look like a continuation
			result, err := f.importer.importSnapshot(ctx, tail.finder, chunk.snapshot, false)
			f.observer.OnImport(f.path, result)
			if err != nil && !errors.Is(err, errSnapshotOutdated) {
				return err
			}
		}
		tail.advance(chunk)
	}
	return ctx.Err()
}

// importRotatedCopy imports the rest of a followed file that is not open: one that was rotated while no follower
// ran, or the copy that was made before a truncation. That is the newest file next to f.path with a name such as
// NAME.1, NAME.2.gz or NAME-20260309 that begins with a published version.
func (f *follower) importRotatedCopy(ctx context.Context) error {
	paths, err := listRotatedFiles(f.path)
	if err != nil {
		return err
	}
	for i, path := range paths {
		isFollowed, err := f.beginsWithFollowedVersion(ctx, path)
		if err != nil {
			return err
		}
		if !isFollowed {
			continue
		}
		for _, newer := range paths[:i] {
			f.observer.OnNotice(newer + " does not begin with a published file, so it was not sent")
		}
		file, err := Open(path, f.options)
		if err != nil {
			return err
		}
		result, err := f.importer.Import(ctx, file, false)
		f.observer.OnImport(path, result)
		return cmp.Or(err, file.Close())
	}
	return nil
}

func (f *follower) beginsWithFollowedVersion(ctx context.Context, path string) (isFollowed bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		f.observer.OnNotice("skipping a rotated file: " + err.Error())
		return false, nil
	}
	defer file.Close()
	finder := newPrefixFinder(f.importer.store, content{file})
	finder.format1Searched = true // stored format 1 has no followed versions
	err = f.importer.target.Retry(ctx, func(ctx context.Context) error {
		longest, _, err := finder.findLongest(ctx)
		if err != nil || longest.key == "" {
			return err
		}
		// A copy that was made before the last lines were followed may begin with an older version, whose rest must
		// not be sent again. So if a longer version has the same head, only a followed version counts.
		isFollowed = longest.length == finder.maxListedLength
		for key, match := range finder.compared {
			if match == nil {
				continue
			}
			entry, err := f.importer.store.load(ctx, key)
			if err != nil {
				return err
			}
			isFollowed = isFollowed || entry.Followed
		}
		return nil
	})
	return isFollowed, err
}

// listRotatedFiles returns the non-empty files whose names are path's with a number or date added, newest first.
func listRotatedFiles(path string) ([]string, error) {
	directory, name := filepath.Split(path)
	extension := filepath.Ext(name)
	const number = `[._-]\d[\d._T-]*`
	pattern := regexp.MustCompile(fmt.Sprintf(`^%s(%[2]s%[3]s|%[3]s%[2]s)(\.gz)?$`,
		regexp.QuoteMeta(name[:len(name)-len(extension)]), regexp.QuoteMeta(extension), number))
	entries, err := os.ReadDir(cmp.Or(directory, "."))
	if err != nil {
		return nil, err
	}
	var paths []string
	modified := map[string]time.Time{}
	for _, entry := range entries {
		if !pattern.MatchString(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			paths = append(paths, directory+entry.Name())
			modified[directory+entry.Name()] = info.ModTime()
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return modified[b].Compare(modified[a]) })
	return paths, nil
}
