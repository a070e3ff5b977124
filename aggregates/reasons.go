package aggregates

import "github.com/tallyline/tallyline/aggregates/internal/namespace"

// ListRejectionReasons returns the values that Query.Reason takes.
func ListRejectionReasons() []string { return namespace.ListRejectionReasons() }
