// Command traffic writes synthetic events for examples/game to standard output:
// a week of history at once, and then live events. In that directory, with
// `worker run` running:
//
//	go run ../traffic -live 10m | worker publish -
package main

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	mathrand "math/rand/v2"
	"os"
	"time"
)

var (
	colours   = []string{"Red", "Amber", "Jade", "Cobalt", "Silver", "Onyx", "Coral"}
	animals   = []string{"Fox", "Owl", "Lynx", "Otter", "Heron", "Gecko", "Yak", "Moth", "Orca"}
	countries = []string{"BR", "DE", "IN", "JP", "NG", "SE", "US"}
	tracks    = []string{"harbour", "canyon", "glacier"}
)

// generator emits events whose players follow a Zipf distribution.
type generator struct {
	players  *mathrand.Zipf
	loggedIn map[uint64]bool
	out      *json.Encoder
}

func (g *generator) emitRound(at time.Time) {
	player := g.players.Uint64()
	emit := func(eventType string, event map[string]any) {
		event["id"] = rand.Text()
		event["time"] = at
		event["type"] = eventType
		event["user"] = fmt.Sprint("u", player)
		if err := g.out.Encode(event); err != nil {
			log.Fatal(err)
		}
	}
	if !g.loggedIn[player] {
		g.loggedIn[player] = true
		name := fmt.Sprint(pickRandom(colours), pickRandom(animals), player%100)
		emit("login", map[string]any{"name": name, "country": pickRandom(countries)})
	}
	if mathrand.N(5) == 0 {
		emit("lap", map[string]any{"track": pickRandom(tracks), "seconds": float64(55_000+mathrand.N(30_000)) / 1000})
	} else {
		emit("score", map[string]any{"points": 1 + mathrand.N(100)})
	}
}

func pickRandom(choices []string) string { return choices[mathrand.N(len(choices))] }

func main() {
	history := flag.Int("history", 20_000, "number of rounds, spread over the past week")
	live := flag.Duration("live", 0, "how long to continue, at 50 rounds a second")
	flag.Parse()

	const week = 7 * 24 * time.Hour
	g := &generator{
		players:  mathrand.NewZipf(mathrand.New(mathrand.NewPCG(mathrand.Uint64(), 0)), 1.2, 30, 5000),
		loggedIn: map[uint64]bool{},
		out:      json.NewEncoder(os.Stdout),
	}
	start := time.Now()
	for remaining := *history; remaining > 0; remaining-- {
		g.emitRound(start.Add(-week / time.Duration(*history) * time.Duration(remaining)))
	}
	for ; time.Since(start) < *live; time.Sleep(20 * time.Millisecond) {
		g.emitRound(time.Now())
	}
}
