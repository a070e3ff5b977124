package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// fault is something that goes wrong between a worker and a real Redis.
type fault string

const (
	callLost           fault = "a commit never arrives"
	replyLost          fault = "a commit's reply is lost"
	callRepeated       fault = "a commit arrives twice"
	crashAfterCommit   fault = "a crash after one view's commit"
	crashWhenStaged    fault = "a crash with a journal staged"
	crashBetweenSlices fault = "a crash between the slices of a journal"

	readsMisrouted fault = "a commit's reads reach a server that has lost everything"

	callReplayed  fault = "a commit arrives again after later ones"
	lockContended fault = "two live workers write one stream into one space"
)

// shortLockTTL, in milliseconds, spares the wait for a dead writer's lock. It also
// makes locks expire under slow writers that are alive.
const shortLockTTL = 250

var errDisconnected = errors.New("the connection to Redis was cut by the test")

// faultInjector injects faults to the workers of one trial, and counts those that happen.
type faultInjector struct {
	direct               *redis.Client
	empty                *redis.Client
	hasConcurrentWriters bool // each worker is told that it is alone

	mu              sync.Mutex
	armed           map[fault]int // how many chances to let pass first
	faultCounts     map[fault]int
	commits         [][]any               // to echo
	lastLockHolders map[string]*faultHook // by space and stream
}

func newFaultInjector(direct, empty *redis.Client, hasConcurrentWriters bool) *faultInjector {
	return &faultInjector{
		direct:               direct,
		empty:                empty,
		hasConcurrentWriters: hasConcurrentWriters,
		armed:                map[fault]int{},
		faultCounts:          map[fault]int{},
		lastLockHolders:      map[string]*faultHook{},
	}
}

func (s *faultInjector) withLock(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *faultInjector) arm(m fault, after int) { s.withLock(func() { s.armed[m] = after }) }
func (s *faultInjector) recordFault(m fault)    { s.withLock(func() { s.faultCounts[m]++ }) }

func (s *faultInjector) count(m fault) (n int) {
	s.withLock(func() { n = s.faultCounts[m] })
	return n
}

func (s *faultInjector) shouldInject(m fault) (now bool) {
	s.withLock(func() {
		if wait, armed := s.armed[m]; wait > 0 {
			s.armed[m]--
		} else {
			now = armed
			delete(s.armed, m)
		}
	})
	return now
}

// replayCommits sends every nth earlier commit again, as a network that held it back would.
func (s *faultInjector) replayCommits(ctx context.Context, nth int) error {
	var commits [][]any
	s.withLock(func() { commits = s.commits })
	for i := 0; i < len(commits); i += nth {
		if err := s.direct.Do(ctx, commits[i]...).Err(); err != nil {
			return err
		}
		s.recordFault(callReplayed)
	}
	return nil
}

// scriptCall is a call of one of the store's scripts, which it tells apart by their shape.
type scriptCall struct{ keys, args []any }

func parseScriptCall(cmd redis.Cmder) scriptCall {
	if name := cmd.Name(); name != "evalsha" && name != "eval" {
		return scriptCall{}
	}
	all := cmd.Args()
	return scriptCall{all[3 : 3+all[2].(int)], all[3+all[2].(int):]}
}

func (c scriptCall) names(key int, suffix string) bool {
	return len(c.keys) > key && strings.HasSuffix(c.keys[key].(string), suffix)
}

func (c scriptCall) isHeartbeat() bool { return c.names(0, ":leases") }
func (c scriptCall) isApply() bool     { return c.names(1, ":journal") && len(c.keys) > 2 }
func (c scriptCall) isBegin() bool     { return c.names(1, ":journal") && !c.hasSlice() }
func (c scriptCall) isStage() bool     { return c.names(1, ":journal") && c.hasSlice() && !c.isApply() }

// movesData tells a commit of events from one that only moves an idle position.
func (c scriptCall) movesData() bool { return c.isApply() && len(c.keys) > 3 }

func (c scriptCall) hasSlice() bool {
	_, packed := c.args[len(c.args)-1].([]byte)
	return packed
}

// faultHook is one worker's way to Redis, as a go-redis hook.
type faultHook struct {
	injector *faultInjector
	crashed  atomic.Bool
	stop     func()
}

func (w *faultHook) crash() error {
	w.crashed.Store(true)
	w.stop()
	return errDisconnected
}

func (w *faultHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (w *faultHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		switch call := parseScriptCall(cmd); {
		case call.isHeartbeat(): // a dead worker's last one ends its lease, as time would
			err := next(ctx, cmd)
			if err == nil && w.injector.hasConcurrentWriters {
				cmd.(*redis.Cmd).SetVal([]any{call.args[0]})
			}
			return err
		case w.crashed.Load():
			return errDisconnected
		case call.isBegin():
			call.args[1] = shortLockTTL
			w.recordLockHolder(call)
		case call.isStage() && w.injector.shouldInject(crashWhenStaged):
			return errors.Join(next(ctx, cmd), w.crashWithJournal(ctx, call, crashWhenStaged))
		case call.movesData():
			return w.commit(ctx, cmd, next)
		}
		return next(ctx, cmd)
	}
}

func (w *faultHook) recordLockHolder(call scriptCall) {
	_, stream, _ := strings.Cut(call.args[0].(string), "/")
	lockKey := fmt.Sprint(call.keys[0], stream)
	w.injector.withLock(func() {
		if last := w.injector.lastLockHolders[lockKey]; last != nil && last != w && !last.crashed.Load() {
			w.injector.faultCounts[lockContended]++
		}
		w.injector.lastLockHolders[lockKey] = w
	})
}

func (w *faultHook) commit(ctx context.Context, cmd redis.Cmder, next redis.ProcessHook) error {
	if w.injector.shouldInject(callLost) {
		w.injector.recordFault(callLost)
		return errDisconnected
	}
	if err := next(ctx, cmd); err != nil || cmd.(*redis.Cmd).Val() != int64(1) {
		return err
	}
	args := slices.Clone(cmd.Args())
	args[len(args)-1] = slices.Clone(args[len(args)-1].([]byte))
	w.injector.withLock(func() { w.injector.commits = append(w.injector.commits, args) })
	switch {
	case w.injector.shouldInject(replyLost):
		w.injector.recordFault(replyLost)
		return errDisconnected
	case w.injector.shouldInject(callRepeated):
		w.injector.recordFault(callRepeated)
		return next(ctx, cmd)
	case w.injector.shouldInject(crashAfterCommit):
		w.injector.recordFault(crashAfterCommit)
		return w.crash()
	}
	return nil
}

// A journal's first slice goes alone, and the others in pipelines.
func (w *faultHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) (err error) {
		switch call := parseScriptCall(cmds[0]); {
		case w.crashed.Load():
			return errDisconnected
		case call.isApply() && w.injector.shouldInject(crashBetweenSlices):
			if len(cmds) > 1 {
				err = next(ctx, cmds[:len(cmds)/2])
			}
			return errors.Join(err, w.crashWithJournal(ctx, call, crashBetweenSlices))
		case slices.ContainsFunc(cmds, readsScores) && w.injector.shouldInject(readsMisrouted):
			w.injector.recordFault(readsMisrouted)
			return runOn(ctx, w.injector.empty, cmds)
		}
		return next(ctx, cmds)
	}
}

func readsScores(cmd redis.Cmder) bool {
	return cmd.Name() == "zmscore" && strings.Contains(cmd.Args()[1].(string), "}:ranks:")
}

// crashWithJournal counts the fault only if Redis shows the journal, and else tries again later.
func (w *faultHook) crashWithJournal(ctx context.Context, call scriptCall, m fault) error {
	ctx = context.WithoutCancel(ctx)
	sealed := w.injector.direct.HExists(ctx, call.keys[0].(string), "sealed").Val()
	if w.injector.direct.LLen(ctx, call.keys[1].(string)).Val() > 0 && sealed == (m == crashBetweenSlices) {
		w.injector.recordFault(m)
	} else {
		w.injector.arm(m, 0)
	}
	return w.crash()
}
