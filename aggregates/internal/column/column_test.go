package column

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tallyline/tallyline/internal/testsupport/seeded"
)

func TestSortDescendingOrdersByScoreAndTie(t *testing.T) {
	seeded.Check(t, 100, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		scoreMask, tieMask := rapid.Int64().Draw(t, "score mask"), rapid.Uint64().Draw(t, "tie mask")
		lengths := []int{0, 1, minRadixLength - 1, minRadixLength, 3 * minRadixLength}
		elements := make([]Ranked, rapid.SampledFrom(lengths).Draw(t, "length"))
		for i := range elements {
			elements[i] = Ranked{Score: int64(random.Uint64()) & scoreMask, Tie: random.Uint64() & tieMask, Index: uint32(i)}
		}
		SortDescending(elements)
		require.True(t, slices.IsSortedFunc(elements, func(a, b Ranked) int {
			return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.Tie, a.Tie))
		}))
		indexes := map[uint32]bool{}
		for _, element := range elements {
			indexes[element.Index] = true
		}
		require.Len(t, indexes, len(elements))
	})
}

func TestNameTiesSkipTheSharedPrefix(t *testing.T) {
	names := []string{"customer-000000-b", "customer-000000-c", "customer-000000-", "customer-000000-a"}
	elements := []Ranked{{Index: 0}, {Index: 1}, {Index: 2}, {Index: 3}}
	SetNameTies(elements, func(index uint32) string { return names[index] })
	SortDescending(elements)
	var order []uint32
	for _, element := range elements {
		order = append(order, element.Index)
	}
	assert.Equal(t, []uint32{1, 0, 3, 2}, order)
}

func TestTheDictionaryDistinguishesNamesWithOneHash(t *testing.T) {
	dictionary := NewDictionary()
	const nameCount = 20_000
	for range 2 {
		for i := range nameCount {
			dictionary.reserve(1)
			require.EqualValues(t, i+1, dictionary.find(strconv.Itoa(i), HashName(strconv.Itoa(i/3))))
		}
	}
	names := dictionary.Snapshot()
	for i := range nameCount {
		require.Equal(t, strconv.Itoa(i), names.Get(uint32(i+1)))
	}
}

func TestASnapshotCanBeReadWhileTheDictionaryGrows(t *testing.T) {
	dictionary, long := NewDictionary(), strings.Repeat("x", 2*textChunkBytes)
	indexes, hashes := make([]uint32, 4), make([]uint64, 4)
	dictionary.InternAll([]string{"ada", "", long, "ada"}, indexes, hashes)
	require.Equal(t, []uint32{1, EmptyName, 2, 1}, indexes)
	require.Equal(t, HashName(long), hashes[2])

	snapshot, done := dictionary.Snapshot(), make(chan struct{})
	go func() {
		defer close(done)
		for i := range 20_000 {
			dictionary.Intern(strconv.Itoa(i))
		}
	}()
	for range 1000 {
		require.Equal(t, "ada", snapshot.Get(1))
	}
	<-done
	assert.Equal(t, long, snapshot.Get(2))
}

func TestATableNumbersKeysLikeAMap(t *testing.T) {
	seeded.Check(t, 20, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		ownerCount, nameCount := rapid.Uint32Range(1, 300).Draw(t, "owners"), rapid.Uint32Range(1, 9000).Draw(t, "names")
		table := Table{Stride: rapid.Uint32Range(0, 4).Draw(t, "stride")}
		expected, byOwner := map[Key]uint32{}, make([][]uint32, ownerCount)
		for range 3 * chunkLength {
			key := Key{Owner: random.Uint32N(ownerCount), Name: random.Uint32N(nameCount)}
			if _, known := expected[key]; !known {
				byOwner[key.Owner] = append(byOwner[key.Owner], uint32(len(expected)))
				expected[key] = uint32(len(expected))
			}
			actual := make([]uint32, 2)
			table.FindAll([]Key{key, key}, actual)
			if actual[0] != expected[key] || actual[1] != table.Find(key) {
				t.Fatalf("%v has the indexes %d, and not %d", key, actual, expected[key])
			}
		}
		partition := table.PartitionByOwner()
		for owner := range ownerCount {
			require.True(t, slices.Equal(byOwner[owner], partition.GetIndexes(owner)))
		}
	})
}
