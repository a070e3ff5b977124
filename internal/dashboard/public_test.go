package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/tallyline/tallyline/internal/reading/httpapi"
	"github.com/tallyline/tallyline/internal/testsupport/testviews"
)

// gamePage shows a live board from the API in its query string, and the outcome of each other request.
const gamePage = `<!doctype html><meta charset="utf-8"><p id="board"></p><p id="outcomes"></p><script type="module">
const params = new URLSearchParams(location.search);
const api = params.get("api");
const board = new EventSource(api + "top/points?limit=2");
board.onmessage = (event) => {
  document.querySelector("#board").textContent = JSON.parse(event.data).entries.map((e) => e.member).join(" ");
};
board.onerror = () => { document.querySelector("#board").textContent = "blocked"; };
const fetchStatus = (read, options) => fetch(api + read, options).then((r) => r.status, () => "blocked");
const outcomes = {
  public: await fetchStatus("rank/points?member=ada"),
  preflighted: await fetchStatus("top/points", { headers: { "Content-Type": "application/json" } }),
  private: await fetchStatus("top/regional?group=eu"),
  with: await fetchStatus("top/points?with=names"),
  watch: await fetchStatus("watch?read=top/points&read=recent/feed"),
  views: await fetchStatus("views"),
  status: await fetchStatus("status"),
  rejected: await fetchStatus("rejected"),
  token: await fetchStatus("status", { headers: { Authorization: "Bearer " + params.get("token") } }),
};
document.querySelector("#outcomes").textContent = Object.entries(outcomes).map((pair) => pair.join("=")).join(" ");
</script>`

func startGameSite(t *testing.T) (origin string) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, gamePage)
	}))
	t.Cleanup(site.Close)
	return site.URL
}

func checkPublicBoardOnAnotherOrigin(b browser, views *testviews.Views) {
	allowedOrigin := startGameSite(b.t)
	otherOrigin := startGameSite(b.t)
	address, _ := testviews.Serve(b.t, views.Reader, httpapi.Options{
		Token: token, PublicViews: []string{"points"}, CORSOrigins: []string{allowedOrigin},
	})
	query := "?" + url.Values{"api": {address + "/v1/"}, "token": {token}}.Encode()

	b.navigate(allowedOrigin + query)
	b.waitForText("#outcomes",
		"public=200 preflighted=200 private=401 with=401 watch=401 views=401 status=401 rejected=401 token=blocked")
	for i, member := range []string{"first-leader", "second-leader"} {
		views.AddScore(100_000+i, member)
		b.waitForText("#board", member)
	}
	b.waitForText("#board", "second-leader first-leader")

	b.navigate(otherOrigin + query)
	b.waitForText("#board", "blocked")
	b.waitForText("#outcomes", "public=blocked preflighted=blocked private=blocked", "token=blocked")
}
