package extsort_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/internal/extsort"
	"github.com/tallyline/tallyline/internal/testsupport/seeded"
)

func TestRecordsAreSortedWithAnyBufferSize(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("TMPDIR", directory)
	drawRecord := rapid.Custom(func(t *rapid.T) extsort.Record {
		name := rapid.String().Draw(t, "name")
		value := strings.Repeat(name, rapid.SampledFrom([]int{0, 1, 3000}).Draw(t, "repeats"))
		return extsort.Record{Key: rapid.Int64Range(-3, 3).Draw(t, "key") << 61, Name: name, Value: value}
	})
	seeded.Check(t, 100, func(t *rapid.T) {
		records := rapid.SliceOfDistinct(drawRecord, func(r extsort.Record) string { return r.Name }).Draw(t, "records")
		sorter := extsort.New(rapid.SampledFrom([]int{1, 200, 1 << 20}).Draw(t, "buffer bytes"))
		defer sorter.Close()
		for _, record := range records {
			require.NoError(t, sorter.Add(record))
		}
		var actual []extsort.Record
		for record, err := range sorter.Sorted() {
			require.NoError(t, err)
			actual = append(actual, record)
		}
		require.Equal(t, slices.SortedFunc(slices.Values(records), extsort.Compare), actual)
	})
	files, err := os.ReadDir(directory)
	require.NoError(t, err)
	assert.Empty(t, files)
}

func TestAMissingTemporaryDirectoryIsReported(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	assert.ErrorContains(t, extsort.New(1).Add(extsort.Record{}), "TMPDIR")
}
