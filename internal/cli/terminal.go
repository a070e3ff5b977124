package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/tallyline/tallyline/internal/safetext"
)

// IsTerminal reports whether stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// NewLogger returns a logger that writes text if out is a terminal, and JSON otherwise.
func NewLogger(out io.Writer) zerolog.Logger {
	if IsTerminal(out) {
		out = zerolog.ConsoleWriter{
			Out: out, TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != "",
			FormatMessage: func(message any) string { return safetext.Line(fmt.Sprint(message)) },
		}
	}
	return zerolog.New(zerolog.SyncWriter(out)).Level(zerolog.InfoLevel).With().Timestamp().Logger()
}
