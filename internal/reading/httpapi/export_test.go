package httpapi_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

func TestExportsAndRanges(t *testing.T) {
	t.Parallel()
	views := testviews.Start(t)
	address, _ := testviews.Serve(t, views.Reader, httpapi.Options{Token: token, PublicViews: []string{"points"}})
	getWithToken := func(read string, headers ...string) testResponse {
		return get(t, address+"/v1/"+read, append(headers, "Authorization", "Bearer "+token)...)
	}
	const twoDays = "?from=2026-03-09&to=2026-03-11"

	csv := getWithToken("export/points"+twoDays+"&with=names", "Accept", "text/csv")
	assert.Equal(t, "text/csv; charset=utf-8", csv.Header.Get("Content-Type"))
	assert.Equal(t, "rank,member,score,name\n1,ada,1200.5,Ada\n2,bo,40,\n2,cy,40,\n4,di,-7.25,\n", readBody(t, csv))
	assert.Contains(t, readBody(t, getWithToken("export/points?at=2001-01-01")), `"entries":[],"total":0}`)
	assertFails(t, getWithToken("export/visitors", "Accept", "text/csv"), http.StatusBadRequest, "usage")

	assertFails(t, get(t, address+"/v1/export/points"), http.StatusUnauthorized, "unauthorized")
	assertFails(t, get(t, address+"/v1/top/points"+twoDays), http.StatusBadRequest, "usage")
	assertFails(t, get(t, address+"/v1/ranks?member=ada"), http.StatusBadRequest, "usage")
	assert.Len(t, decodeBody[aggregates.RankList](t, get(t, address+"/v1/ranks?member=ada&view=points")).Ranks, 1)

	// The result is far larger than the socket's buffers, so an export that is not read stays in progress.
	const batchCount, batchLength = 10, 3000
	for batch := range batchCount {
		var events strings.Builder
		for i := range batchLength {
			fmt.Fprintf(&events, `{"time":"2026-03-10","type":"score","points":1,"user":"%0200d"}`+"\n", batch*batchLength+i)
		}
		views.Publish(events.String())
	}
	whole := decodeBody[aggregates.Export](t, getWithToken("export/points"))
	assert.EqualValues(t, 4+batchCount*batchLength, whole.Total)
	assert.Len(t, whole.Entries, int(whole.Total))

	var unread testResponse
	for range 4 {
		unread = getWithToken("export/points?with=names")
		require.Equal(t, http.StatusOK, unread.StatusCode)
	}
	assertFails(t, getWithToken("export/points"), http.StatusTooManyRequests, "too_many_exports")
	views.StopWorker()
	views.Redis.Kill()
	_, err := io.Copy(io.Discard, unread.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF, "a failed export must not end like a complete one")
}
