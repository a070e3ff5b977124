package safetext

import (
	"encoding/json"
	"io"
	"strings"
)

// WriteJSON writes value on one line. The commands and the HTTP APIs use it, so their output is identical.
func WriteJSON(w io.Writer, value any) error {
	var document strings.Builder
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, JSON(document.String()))
	return err
}
