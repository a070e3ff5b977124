package infer

import (
	"regexp"
	"slices"
	"strings"
)

// keywordList is words that suggest a role when a field's name has one, the strongest first.
type keywordList []string

func newKeywordList(lines ...string) keywordList { return strings.Fields(strings.Join(lines, " ")) }

var (
	memberKeywords = newKeywordList(
		"user username distinct player member customer scorer actor author visitor account login email uid person",
		"client buyer seller employee student driver anonymous ip addr name session device")
	groupKeywords = newKeywordList("country region team room game category channel platform city type kind plan store")
	// attributeKeywords make a name such as user_agent or event_name an attribute, and not a member.
	attributeKeywords = newKeywordList("agent event type kind version model brand os browser role status file")
	valueKeywords     = newKeywordList(
		"point score revenue amount total sale value xp quantity qty unit count price cost duration byte")
	quantityKeywords = newKeywordList("quantity qty")
	priceKeywords    = newKeywordList("price")
	totalKeywords    = newKeywordList("total")
	idKeywords       = newKeywordList("id uuid guid key")
	// labelKeywords name numbers that identify or locate something, and whose sum has no meaning.
	labelKeywords = newKeywordList(
		"id uuid key no nr num number code zip postcode phone year month week day date hour minute time timestamp ts",
		"at age lat latitude lon lng longitude status version port rank level index seq sku order invoice line",
		"app application project org organization tenant workspace site shop build schema pid")
	// eventIDKeywords name ids of the event itself, and not of something that it refers to.
	eventIDKeywords = newKeywordList("insert event idempotency message transaction")
	// deduplicationKeywords name ids that exist only to identify an event, at any depth of nesting.
	deduplicationKeywords = newKeywordList("insert idempotency")

	timeKeywords = newKeywordList("timestamp ts occurred datetime date time created at day epoch")
	// occurrenceKeywords name the time at which the event happened, and processingKeywords a later one.
	occurrenceKeywords = newKeywordList("event occurred")
	processingKeywords = newKeywordList(
		"upload uploaded received sent processed processing ingested ingestion inserted loaded synced exported",
		"imported updated modified server api")
	// dateOnlyKeywords name a date, such as event_date, that may be derived from a more precise time beside it.
	dateOnlyKeywords = newKeywordList("date day")
	// unrelatedTimeKeywords name times that are attributes of something else.
	unrelatedTimeKeywords = newKeywordList("birth born dob due expire expiry expiration deadline")
)

var (
	camelCaseBoundary = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	wordSeparator     = regexp.MustCompile(`[^a-z0-9]+`)
)

// splitWords splits CustomerID or actor.login_name into lower-case words.
func splitWords(name string) []string {
	spaced := strings.ToLower(camelCaseBoundary.ReplaceAllString(name, "$1 $2"))
	return strings.Fields(wordSeparator.ReplaceAllString(spaced, " "))
}

// hasKeyword reports whether the field's name has one of keywords, alone or followed by "s" or "id".
func (f *field) hasKeyword(keywords keywordList) bool { return f.getPriority(keywords) > 0 }

// getPriority is higher the earlier the field's name matches in keywords, and 0 if it does not match.
func (f *field) getPriority(keywords keywordList) int {
	for i, keyword := range keywords {
		matches := func(word string) bool {
			suffix, found := strings.CutPrefix(word, keyword)
			return found && (suffix == "" || suffix == "s" || suffix == "id")
		}
		if slices.ContainsFunc(f.words, matches) {
			return len(keywords) - i
		}
	}
	return 0
}

// isMetadata reports whether the name starts with an underscore, as those that export tools add do: _file, _index.
func (f *field) isMetadata() bool {
	return strings.HasPrefix(f.path[strings.LastIndex(f.path, ".")+1:], "_")
}
