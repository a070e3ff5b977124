package records

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tallyline/tallyline/internal/fileimport/jsonobject"
	"github.com/tallyline/tallyline/schema"
)

// foldName returns a name in lower case, with its white space normalized.
func foldName(name string) string {
	return strings.ToLower(norm.NFC.String(strings.Join(strings.Fields(name), " ")))
}

// indexFoldedNames maps the folded form of each field, and of the first segment of each path, to its configured
// spelling. A name that the configuration spells in two ways maps to "".
func indexFoldedNames(fields map[string]schema.FieldUse) map[string]string {
	names := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(fields)) {
		first, _, _ := strings.Cut(path, ".")
		for _, name := range []string{path, first} {
			if other, exists := names[foldName(name)]; exists && other != name {
				names[foldName(name)] = ""
			} else {
				names[foldName(name)] = name
			}
		}
	}
	return names
}

// renameSampleSize is how many events are searched for keys that need renaming.
const renameSampleSize = 1000

// keyRenamer gives the top-level keys of JSON events the configuration's spelling. If the sampled events already
// have it, later ones are not parsed.
type keyRenamer struct {
	file         *File
	fieldNames   map[string]string // by folded name
	renames      map[string]string // from and to quoted keys
	sampledCount int
	parser       jsonobject.Parser
	renamed      []byte
}

func newKeyRenamer(f *File) *keyRenamer {
	return &keyRenamer{file: f, fieldNames: indexFoldedNames(f.options.Fields), renames: map[string]string{}}
}

// renameKeys returns event, or a copy that is valid until the next call. A malformed event is returned unchanged.
func (r *keyRenamer) renameKeys(event []byte) []byte {
	isSampled := r.sampledCount < renameSampleSize
	if !isSampled && len(r.renames) == 0 || event[0] != '{' {
		return event
	}
	r.sampledCount++
	members, ok := r.parser.Parse(event)
	if !ok {
		return event
	}
	if isSampled {
		r.findRenames(members)
	}
	r.renamed = r.renamed[:0]
	copied := 0
	for _, member := range members {
		if newKey, ok := r.renames[string(member.Name)]; ok && !hasKey(members, newKey) {
			r.renamed = append(append(r.renamed, event[copied:member.NameOffset]...), newKey...)
			copied = member.NameOffset + len(member.Name)
		}
	}
	r.renamed = append(r.renamed, event[copied:]...)
	return r.renamed
}

func (r *keyRenamer) findRenames(members []jsonobject.Member) {
	for _, member := range members {
		key := jsonobject.Unquote(member.Name)
		name := r.fieldNames[foldName(key)]
		if name != "" && name != key && !hasKey(members, quoteName(name)) {
			r.renames[string(member.Name)] = quoteName(name)
			r.file.addNotef("the key %q is read as %q", key, name)
		}
	}
}

func hasKey(members []jsonobject.Member, quotedKey string) bool {
	return slices.ContainsFunc(members, func(member jsonobject.Member) bool { return string(member.Name) == quotedKey })
}
