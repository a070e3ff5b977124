package measure

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tallyline/tallyline/loadtest/internal/scenario"
)

const (
	searchStep       = 1.1 // the ratio between two rates at which the search stops
	minSearchRate    = 100
	maxProbeDuration = 5 * time.Second
)

// baselineBatchAges are the batch ages that the search tries. An event waits for its batch to fill and then to be
// written, which takes as long again at saturation, so the best age for a p99 of 1 s is near half a second.
var baselineBatchAges = []time.Duration{450 * time.Millisecond, 300 * time.Millisecond, 600 * time.Millisecond}

func compareHighestRates(ctx context.Context, s *scenario.Session, load steadyLoad) error {
	var baselineRate float64
	var bestAge time.Duration
	for _, age := range baselineBatchAges {
		s.PrintHeading("The baseline with batches of %v: highest rate with p99 under 1s", age)
		search := rateSearch{s, load, newBaselineTrial(batchPolicy{maxAge: age})}
		rate, err := search.findHighestRate(ctx, baselineRate)
		if err != nil {
			return err
		}
		if rate > baselineRate {
			baselineRate = rate
			bestAge = age
		}
	}
	s.PrintHeading("The baseline with its best batch, %v, for %v", bestAge, load.duration)
	baselineRate, err := rateSearch{s, load, newBaselineTrial(batchPolicy{maxAge: bestAge})}.confirm(ctx, baselineRate)
	if err != nil {
		return err
	}

	s.PrintHeading("Tallyline: highest rate with p99 under 1s")
	load.rate = int(2 * baselineRate)
	search := rateSearch{s, load, runProductTrial}
	productRate, err := search.findHighestRate(ctx, 0)
	if err != nil {
		return err
	}
	productRate, err = search.confirm(ctx, productRate)
	if err != nil {
		return err
	}
	s.PrintHeading("Highest sustained rates")
	s.PrintValue(fmt.Sprint("baseline, with batches of ", bestAge), scenario.Rate(baselineRate))
	s.PrintValue("Tallyline", scenario.Rate(productRate))
	printRatio(s, "ratio", productRate/baselineRate, 2)
	return nil
}

// rateSearch looks for the highest rate at which one consumer keeps p99 under 1 s.
type rateSearch struct {
	session  *scenario.Session
	load     steadyLoad
	runTrial trialFunc
}

// findHighestRate bisects with short trials. If rateToBeat is positive, it starts one step above it, and returns
// rateToBeat if that trial fails. Otherwise it starts at the load's rate.
func (r rateSearch) findHighestRate(ctx context.Context, rateToBeat float64) (float64, error) {
	sustained := rateToBeat
	failed := math.Inf(1)
	rate := float64(r.load.rate)
	if rateToBeat > 0 {
		rate = rateToBeat * searchStep
	}
	for failed > sustained*searchStep {
		isSustained, err := r.tryRate(ctx, rate, min(r.load.duration, maxProbeDuration), false)
		if err != nil {
			return 0, err
		}
		if isSustained {
			sustained = rate
			rate = min(2*rate, math.Sqrt(rate*failed))
		} else {
			failed = rate
			rate = max(rate/2, math.Sqrt(rate*sustained))
		}
	}
	return sustained, nil
}

// confirm lowers rate in steps until it is sustained for the load's whole duration, and verifies that trial.
func (r rateSearch) confirm(ctx context.Context, rate float64) (float64, error) {
	for ; ; rate /= searchStep {
		isSustained, err := r.tryRate(ctx, rate, r.load.duration, true)
		if isSustained || err != nil {
			return rate, err
		}
	}
}

func (r rateSearch) tryRate(ctx context.Context, rate float64, duration time.Duration, verify bool) (bool, error) {
	if rate < minSearchRate {
		return false, fmt.Errorf("no rate above %d events/s is sustained", minSearchRate)
	}
	label := fmt.Sprint(scenario.Rate(rate), " for ", duration)
	load := r.load
	load.rate = int(rate)
	load.duration = duration
	isSustained := false
	err := r.runTrial(ctx, r.session, load, func(latencies []time.Duration) bool {
		p99 := scenario.Percentile(latencies, 0.99)
		r.session.PrintValue(label, fmt.Sprint("p99 ", scenario.RoundDuration(p99)))
		isSustained = p99 < time.Second
		return isSustained && verify
	})
	if errors.Is(err, errFellBehind) {
		r.session.PrintValue(label, err)
		return false, nil
	}
	return isSustained, err
}
