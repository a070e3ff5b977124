package records

func quoteName(name string) string {
	return string(append(appendEscaped([]byte{'"'}, []byte(name)), '"'))
}

// appendEscaped appends text as the content of a JSON string. Unlike jsontext.AppendQuote, it does not validate
// UTF-8 again, and adds no quotes.
func appendEscaped(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	copied := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, text[copied:i]...)
		copied = i + 1
		if c < ' ' {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		} else {
			dst = append(dst, '\\', c)
		}
	}
	return append(dst, text[copied:]...)
}
