package httpserve

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/tallyline/tallyline/internal/safetext"
	"github.com/tallyline/tallyline/internal/usage"
)

// Failure is the body of every error response.
type Failure struct {
	Code    string `json:"code"`  // for programs
	Message string `json:"error"` // for people
}

// FailureClass maps the errors that match Cause to a response.
type FailureClass struct {
	Cause       error
	Status      int
	Code        string
	Description string // for the OpenAPI description
}

// NewFailureClass returns a class with the given fields.
func NewFailureClass(cause error, status int, code, description string) FailureClass {
	return FailureClass{Cause: cause, Status: status, Code: code, Description: description}
}

// FailureClasses is the error responses of one API. The last is also the class of every unlisted error.
type FailureClasses []FailureClass

// Find returns the first class that matches err.
func (classes FailureClasses) Find(err error) FailureClass {
	for _, class := range classes {
		if errors.Is(err, class.Cause) {
			return class
		}
	}
	return classes[len(classes)-1]
}

// NewFailure returns the body of the response to err.
func (classes FailureClasses) NewFailure(err error) *Failure {
	return &Failure{Code: classes.Find(err).Code, Message: err.Error()}
}

// WriteFailure writes the response to err.
func (classes FailureClasses) WriteFailure(w http.ResponseWriter, err error) {
	status := classes.Find(err).Status
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "5")
	}
	WriteJSON(w, status, classes.NewFailure(err))
}

// WriteJSON writes a response whose body is one line of JSON.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = safetext.WriteJSON(w, body) // fails only if the client has disconnected
}

// ParseQuery refuses the malformed pairs that URL.Query would silently drop.
func ParseQuery(query string) (url.Values, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, usage.Errorf("the query string is malformed (%v); percent-encode its values", err)
	}
	return values, nil
}
