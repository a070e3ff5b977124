package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/tallyline/tallyline/internal/fileimport/records"
)

// addSpellingFlags adds the flags that decide a table's ambiguous cells.
func addSpellingFlags(cmd *cobra.Command, spelling *records.Spelling) {
	cmd.Flags().StringVar(&spelling.Decimal, "decimal", "",
		"decimal `MARK`, point or comma, where a table does not show it")
	cmd.Flags().StringVar(&spelling.DateOrder, "date-order", "",
		"`ORDER` of a date such as 03/04/2026, dmy or mdy, where a table does not show it")
	cmd.PreRunE = func(*cobra.Command, []string) error { return spelling.Validate() }
}

// withInput completes options with the spelling flags and the command's
// standard input, and lets an interruption end the reading.
func withInput(cmd *cobra.Command, spelling records.Spelling, options records.Options) records.Options {
	ctx := cmd.Context()
	options.Spelling = spelling
	options.Stdin = newCancelableReader(ctx, cmd.InOrStdin())
	options.Progress = func(int64, int64) error { return ctx.Err() }
	return options
}

// unwrapCancellation unwraps a cancellation, which is then shown as "interrupted".
func unwrapCancellation(err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	return err
}

// newCancelableReader returns a reader whose blocked Read returns when ctx is done.
func newCancelableReader(ctx context.Context, source io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		type result struct {
			n   int
			err error
		}
		done := make(chan result, 1)
		buffer := make([]byte, min(len(p), 64<<10)) // the read may outlast this call
		go func() {
			n, err := source.Read(buffer)
			done <- result{n, err}
		}()
		select {
		case r := <-done:
			return copy(p, buffer[:r.n]), r.err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
