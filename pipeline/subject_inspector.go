package pipeline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/admin"
)

const (
	// subjectsReporter owns the warnings about subjects. They remain after the worker has stopped.
	subjectsReporter     = "subjects"
	subjectsWarningTTL   = 24 * time.Hour
	minInspectionDelay   = 10 * time.Second
	maxInspectionDelay   = time.Hour
	inspectionDelayRatio = 100 // the delay after an inspection, as a multiple of its duration
)

// subjectInspector keeps the status's warnings about the subjects of a user's streams current.
type subjectInspector struct {
	client *admin.Client
	db     *store.Store

	nextTime atomic.Pointer[time.Time] // of an inspection; nil before the first
}

// startIfDue starts an inspection in background, unless one is running or has recently ended.
func (i *subjectInspector) startIfDue(ctx context.Context, background *sync.WaitGroup) {
	start := time.Now()
	if nextTime := i.nextTime.Load(); nextTime != nil && start.Before(*nextTime) {
		return
	}
	i.nextTime.Store(new(start.Add(maxInspectionDelay)))
	background.Go(func() {
		i.inspectSubjects(ctx)
		delay := min(maxInspectionDelay, max(minInspectionDelay, inspectionDelayRatio*time.Since(start)))
		i.nextTime.Store(new(time.Now().Add(delay)))
	})
}

// inspectSubjects ignores errors: a session reports a stream that cannot be read.
func (i *subjectInspector) inspectSubjects(ctx context.Context) {
	if warnings, err := i.client.ListSubjectWarnings(ctx); err == nil {
		_ = i.db.RecordWarnings(ctx, subjectsReporter, warnings, subjectsWarningTTL)
	}
}
