// Package jsonbench compares the JSON libraries that could decode events. It
// is a module of its own, so that Tallyline does not depend on all of them.
// Run it in this directory with `go test -v -bench .`.
package jsonbench

import (
	"bytes"
	"encoding/json/jsontext"
	"strings"
	"testing"

	"github.com/bytedance/sonic"
	"github.com/bytedance/sonic/ast"
	"github.com/go-faster/jx"
)

const (
	fields = `"type":"score","user":"u0012345","room":"r17","points":42,"time":1773057600000}`
	item   = `{"sku":"SKU-01234567","name":"Product number 1234","price":12.99,"tags":["alpha","beta"],"in_stock":true}`
)

var events = []struct{ name, text string }{
	{"flat", "{" + fields},
	{"nested", `{"context":{"items":[` + strings.Repeat(item+",", 17) + item + `]},` + fields},
}

// A scanner validates an object, and returns the number of its top-level members.
type scanner func(data []byte) (memberCount int, valid bool)

var libraries = []struct {
	name string
	scan scanner
}{{"jx", newJXScanner()}, {"jsontext", newJSONTextScanner()}, {"sonic", scanWithSonic}}

func newJXScanner() scanner {
	var decoder jx.Decoder
	return func(data []byte) (int, bool) {
		memberCount := 0
		decoder.ResetBytes(data)
		err := decoder.ObjBytes(func(decoder *jx.Decoder, _ []byte) error {
			memberCount++
			_, err := decoder.Raw()
			return err
		})
		return memberCount, err == nil
	}
}

func newJSONTextScanner() scanner {
	var decoder jsontext.Decoder
	var buffer bytes.Buffer
	options := jsontext.AllowDuplicateNames(true)
	return func(data []byte) (int, bool) {
		buffer = *bytes.NewBuffer(data)
		decoder.Reset(&buffer, options)
		valueCount := 0
		_, err := decoder.ReadToken()
		for err == nil && decoder.PeekKind() != '}' {
			_, err = decoder.ReadValue()
			valueCount++
		}
		return valueCount / 2, err == nil
	}
}

func scanWithSonic(data []byte) (int, bool) {
	root, err := sonic.GetWithOptions(data, ast.SearchOptions{ValidateJSON: true})
	if err != nil {
		return 0, false
	}
	memberCount := 0
	err = root.ForEach(func(ast.Sequence, *ast.Node) bool {
		memberCount++
		return true
	})
	return memberCount, err == nil
}

func BenchmarkScan(b *testing.B) {
	for _, event := range events {
		for _, library := range libraries {
			b.Run(event.name+"/"+library.name, func(b *testing.B) {
				data := []byte(event.text)
				for b.Loop() {
					if memberCount, valid := library.scan(data); !valid || memberCount < 5 {
						b.Fatalf("memberCount is %d and valid is %t", memberCount, valid)
					}
				}
			})
		}
	}
}

// BenchmarkSonicValid is the lower bound for sonic: validation that reads no field.
func BenchmarkSonicValid(b *testing.B) {
	for _, event := range events {
		b.Run(event.name, func(b *testing.B) {
			data := []byte(event.text)
			for b.Loop() {
				sonic.Valid(data)
			}
		})
	}
}

// jx is in use because it is both fast and strict. A failure for sonic means that it is worth measuring again.
func TestOnlySonicAcceptsInvalidStrings(t *testing.T) {
	for _, text := range []string{`{"a":["\x"]}`, `{"a":["\u12"]}`, "{\"a\":[\"\t\"]}"} {
		for _, library := range libraries {
			if _, valid := library.scan([]byte(text)); valid != (library.name == "sonic") {
				t.Errorf("%s: valid is %t for %q", library.name, valid, text)
			}
		}
	}
}
