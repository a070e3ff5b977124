package writeapi

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/receipt"
	"github.com/tallyline/tallyline/internal/usage"
)

const (
	eventsPath = "/v1/events"
	submitPath = "/v1/submit"

	rankParameter       = "rank"
	structuredEventType = "application/cloudevents+json"
)

// attributeNamePattern matches the name of a CloudEvents attribute.
var attributeNamePattern = regexp.MustCompile(`^[a-z0-9]+$`)

// Acknowledgement is the response to a request whose events are stored.
type Acknowledgement struct {
	Stream    string `json:"stream"`
	Sequence  uint64 `json:"sequence"`            // of the message that holds the events
	Duplicate bool   `json:"duplicate,omitempty"` // an earlier request with the same Idempotency-Key stored them
}

func (b Backend) storeEvents(r *http.Request, body []byte) (int, any, error) {
	if r.URL.RawQuery != "" {
		return 0, nil, usage.Errorf("%s takes no query parameters", eventsPath)
	}
	body, err := prepareMessage(r.Header, body)
	if err != nil {
		return 0, nil, err
	}
	stored, err := b.Events.PublishShared(r.Context(), body, r.Header)
	result := Acknowledgement{Stream: stored.Stream, Sequence: stored.Message.Sequence, Duplicate: stored.IsDuplicate}
	return http.StatusAccepted, result, err
}

func (b Backend) submitEvent(r *http.Request, body []byte) (int, any, error) {
	parameters, err := httpserve.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return 0, nil, err
	}
	for name, views := range parameters {
		if name != rankParameter {
			return 0, nil, usage.Errorf("%s takes only the parameter %s, and got %.64q", submitPath, rankParameter, name)
		}
		r.Header[receipt.RankHeader] = slices.Concat(r.Header[receipt.RankHeader], views)
	}
	body, err = prepareMessage(r.Header, body)
	if err != nil {
		return 0, nil, err
	}
	result, err := b.Submit(r.Context(), body, r.Header)
	return http.StatusOK, result, err
}

// prepareMessage returns the body to store. For a structured CloudEvent, it adds the attributes to header.
func prepareMessage(header http.Header, body []byte) ([]byte, error) {
	if len(bytes.TrimSpace(body)) == 0 {
		if header.Get("Ce-Id") == "" {
			return nil, usage.Errorf("the body is empty: send a JSON object, an array of objects, or JSON Lines")
		}
		return []byte("{}"), nil // a binary CloudEvent need not have data
	}
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	if strings.EqualFold(strings.TrimSpace(mediaType), structuredEventType) {
		addAttributeHeaders(header, body)
	}
	return body, nil
}

// addAttributeHeaders sets the ce-* headers that the event in envelope would have in binary mode.
func addAttributeHeaders(header http.Header, envelope []byte) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(envelope, &members) // the worker lists an invalid event
	for name, encoded := range members {
		var text Text
		if name != "data" && attributeNamePattern.MatchString(name) && text.UnmarshalJSON(encoded) == nil {
			header.Set("Ce-"+name, string(text))
		}
	}
}
