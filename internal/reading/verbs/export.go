package verbs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"reflect"

	"golang.org/x/sync/errgroup"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/render"
	"github.com/tallyline/tallyline/internal/safetext"
	"github.com/tallyline/tallyline/internal/usage"
)

// queuedPageCount is the number of pages that Stream reads ahead.
const queuedPageCount = 4

// Format is an encoding of a streamed result.
type Format int

// The formats.
const (
	TSV Format = iota
	CSV
	JSON
)

// exportHandler only declares the result's type. A streamed result is read with Request.Stream.
var exportHandler = handler{
	resultType: reflect.TypeFor[aggregates.Export](),
	execute: func(context.Context, *aggregates.Reader, Request) (Result, error) {
		return nil, usage.Errorf("export cannot be watched: watch top or members")
	},
}

// Stream writes the result of a verb that IsStreamed to w, a page at a time, and returns the result's notes.
// If it returns an error after a write, the output is incomplete.
func (r Request) Stream(ctx context.Context, reader *aggregates.Reader, w io.Writer, format Format) ([]string, error) {
	// One goroutine reads the next pages while the other formats and writes.
	tasks, ctx := errgroup.WithContext(ctx)
	pages := make(chan *aggregates.Export, queuedPageCount)
	tasks.Go(func() error {
		defer close(pages)
		for page, err := range reader.Export(ctx, r.Query) {
			if err != nil {
				return err
			}
			select {
			case pages <- page:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	})
	var last *aggregates.Export
	tasks.Go(func() error {
		for page := range pages {
			if err := writePage(w, page, format, last == nil); err != nil {
				return err
			}
			last = page
		}
		return nil
	})
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	if format != JSON {
		return last.Notes, nil
	}
	_, err := fmt.Fprintf(w, "],\"total\":%d}\n", last.Total)
	return last.Notes, err
}

func writePage(w io.Writer, page *aggregates.Export, format Format, isFirst bool) error {
	switch {
	case format == JSON:
		return writeJSONPage(w, page, isFirst)
	case format == TSV:
		return render.Export(page).WriteTSV(w)
	case isFirst:
		return render.Export(page).WriteCSV(w)
	default:
		return render.Export(page).WriteCSVRows(w)
	}
}

// writeJSONPage writes a page's rows as elements of an array. The first page opens the object and that array.
func writeJSONPage(w io.Writer, page *aggregates.Export, isFirst bool) error {
	var out, rows bytes.Buffer
	arrayName, array := "entries", any(page.Entries)
	if page.Members != nil {
		arrayName, array = "members", page.Members
	}
	if isFirst {
		head := struct {
			aggregates.Meta
			Complete *bool `json:"complete,omitempty"`
		}{page.Meta, page.Complete}
		if err := safetext.WriteJSON(&out, head); err != nil {
			return err
		}
		out.Truncate(out.Len() - len("}\n"))
		fmt.Fprintf(&out, `,%q:[`, arrayName)
	} else {
		out.WriteByte(',')
	}
	if err := safetext.WriteJSON(&rows, array); err != nil {
		return err
	}
	out.Write(rows.Bytes()[len("[") : rows.Len()-len("]\n")])
	_, err := out.WriteTo(w)
	return err
}
