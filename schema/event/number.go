package event

import (
	"cmp"
	"strconv"
	"strings"
)

const (
	maxExponent    = 1e9 // larger ones saturate, so that sums of exponents cannot wrap
	maxPlainDigits = 400 // beyond any float64; larger magnitudes keep their exponent
)

// number is a decimal number, parsed without rounding. Its significant digits
// are head and then tail, with no zero at either end; zero has none. The point
// is after the first `point` of them, which may lie outside the digits.
type number struct {
	negative   bool
	head, tail string
	point      int
}

// parseNumber reads JSON's numbers, and also +5, .5, 5., 007 and spaces around them.
func parseNumber(text string) (number, bool) {
	var n number
	text, n.negative = cutSign(strings.TrimSpace(text))
	n.head, text = cutDigits(text)
	if rest, found := strings.CutPrefix(text, "."); found {
		n.tail, text = cutDigits(rest)
	}
	if n.head == "" && n.tail == "" {
		return n, false
	}
	if text != "" {
		exponent, ok := parseExponent(text)
		if !ok {
			return n, false
		}
		n.point = exponent
	}

	n.head = strings.TrimLeft(n.head, "0")
	n.point += len(n.head)
	if n.head == "" {
		digits := strings.TrimLeft(n.tail, "0")
		n.point -= len(n.tail) - len(digits)
		n.tail = digits
	}
	if n.tail = strings.TrimRight(n.tail, "0"); n.tail == "" {
		n.head = strings.TrimRight(n.head, "0")
	}
	if n.digits() == 0 {
		return number{}, true
	}
	return n, true
}

func parseExponent(text string) (int, bool) {
	if text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	text, negative := cutSign(text[1:])
	digits, rest := cutDigits(text)
	if digits == "" || rest != "" {
		return 0, false
	}
	exponent, _ := strconv.Atoi(digits) // the largest int when out of range
	exponent = min(exponent, maxExponent)
	if negative {
		return -exponent, true
	}
	return exponent, true
}

func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// smallInteger reads up to 18 plain digits, which is what most numbers are.
func smallInteger(text string) (int64, bool) {
	if text == "" || len(text) > 18 {
		return 0, false
	}
	var n int64
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, true
}

func (n *number) digits() int { return len(n.head) + len(n.tail) }

// digit returns the i-th significant digit; all others are zero.
func (n *number) digit(i int) int64 {
	switch {
	case i < 0 || i >= n.digits():
		return 0
	case i < len(n.head):
		return int64(n.head[i] - '0')
	default:
		return int64(n.tail[i-len(n.head)] - '0')
	}
}

// span returns the digits from..to as an integer. It holds at most 18.
func (n *number) span(from, to int) int64 {
	var value int64
	for i := from; i < to; i++ {
		value = value*10 + n.digit(i)
	}
	return value
}

func (n *number) sign() int {
	if n.negative {
		return -1
	}
	return min(1, n.digits())
}

func (n *number) compare(other number) int {
	if n.sign() != other.sign() {
		return cmp.Compare(n.sign(), other.sign())
	}
	order := cmp.Compare(n.point, other.point)
	for i := 0; order == 0 && i < max(n.digits(), other.digits()); i++ {
		order = cmp.Compare(n.digit(i), other.digit(i))
	}
	return order * n.sign()
}

// canonicalNumber returns the canonical spelling of a JSON number, with every digit.
func canonicalNumber(text string) string {
	if _, rest := cutDigits(text); rest == "" {
		return text
	}
	n, _ := parseNumber(text)
	digits, sign := n.head+n.tail, ""
	if n.negative {
		sign = "-"
	}
	switch {
	case digits == "":
		return "0"
	case n.point > max(maxPlainDigits, len(digits)) || n.point < -maxPlainDigits:
		return sign + digits + "e" + strconv.Itoa(n.point-len(digits))
	case n.point >= len(digits):
		return sign + digits + strings.Repeat("0", n.point-len(digits))
	case n.point > 0:
		return sign + digits[:n.point] + "." + digits[n.point:]
	default:
		return sign + "0." + strings.Repeat("0", -n.point) + digits
	}
}

// IsNumber reports whether text is a decimal number.
func IsNumber(text string) bool {
	_, ok := parseNumber(text)
	return ok
}
