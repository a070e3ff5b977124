package pipeline

import (
	"slices"

	"github.com/tallyline/tallyline/internal/store"
	"github.com/tallyline/tallyline/pipeline/internal/catalog"
	"github.com/tallyline/tallyline/pipeline/internal/consumer"
)

// assignStreams returns the assignments of workerID, which share memoryBytes equally. The streams go round-robin
// to workerIDs, oldest worker first, so that a new worker takes a stream only if another has more than one.
func assignStreams(
	stored *store.Catalog, workerIDs []string, workerID string, memoryBytes int64,
) []consumer.Assignment {
	var assignments []consumer.Assignment
	streams := stored.ListStreams()
	for i, stream := range streams {
		if workerIDs[i%len(workerIDs)] != workerID {
			continue
		}
		generations := stored.ListRunning()
		awaitsDeletion := func(g *store.Generation) bool { return stored.ReusesRetiredKeyspace(g, stream) }
		if slices.ContainsFunc(generations, awaitsDeletion) {
			continue
		}
		ignoresStream := func(g *store.Generation) bool { return !slices.Contains(g.Streams, stream) }
		assignments = append(assignments, consumer.Assignment{
			Stream:      stream,
			Generations: slices.DeleteFunc(generations, ignoresStream),
			AllStreams:  streams,
		})
	}
	for i := range assignments {
		assignments[i].MemoryBytes = memoryBytes / int64(len(assignments))
	}
	return assignments
}

func isSameAssignment(a, b consumer.Assignment) bool {
	return a.Stream == b.Stream &&
		a.MemoryBytes == b.MemoryBytes &&
		slices.Equal(a.AllStreams, b.AllStreams) &&
		slices.EqualFunc(a.Generations, b.Generations, isSameGeneration)
}

func isSameGeneration(a, b *store.Generation) bool {
	return a == b || catalog.DigestJSON(a) == catalog.DigestJSON(b)
}
