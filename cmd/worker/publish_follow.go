package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/tallyline/tallyline/internal/fileimport/importer"
	"github.com/tallyline/tallyline/internal/fileimport/records"
)

// followFile sends the lines that are appended to path until ctx is done, which is not an error.
func (p *publishRun) followFile(ctx context.Context, path string, options records.Options) error {
	var sentCount int64
	hasUncounted := true // an earlier run may have been stopped before it counted its events
	isAnnounced := false
	if p.session.needsLocalWorker() {
		if err := p.session.directory.MarkUncounted(p.session.deployment.Config.Namespace); err != nil {
			return err
		}
	}
	err := p.importer.Follow(ctx, path, options, importer.FollowObserver{
		OnNotice: func(message string) { p.printLine(path, message) },
		OnImport: func(name string, result importer.Result) {
			sentCount += result.Stored - result.Before
			hasUncounted = hasUncounted || result.Stored > result.Before
			for _, message := range describeIncompleteLines(result) {
				p.printLine(name, message)
			}
		},
		OnIdle: func(ctx context.Context) error {
			if hasUncounted && p.session.needsLocalWorker() {
				if err := p.session.catchUp(ctx); err != nil {
					return err
				}
				hasUncounted = false
			}
			if !isAnnounced {
				p.printLine(path, "published "+formatEventCount(sentCount)+"; waiting for more lines")
				isAnnounced = true
			}
			return nil
		},
	})
	switch {
	case errors.Is(err, importer.ErrCannotResume):
		return fmt.Errorf("%s: %w; `worker publish --again` sends all of it, which may count some events twice",
			path, err)
	case ctx.Err() == nil:
		return err
	}
	p.printLine(path, "stopped after "+formatEventCount(sentCount)+"; the same command resumes it")
	return nil
}
