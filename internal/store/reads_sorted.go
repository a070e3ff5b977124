package store

import (
	"fmt"
	"math"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// The ends of the range of scores.
const (
	Lowest  = math.MinInt64
	Highest = math.MaxInt64
)

// eventWeight lets a command read ten events, which take 10 ms if each is a megabyte.
const eventWeight = 100

// Scored is a member of a sorted set.
type Scored struct {
	Member string
	Score  int64
}

// Scores reads the scores of count members of a sorted set, and calls found for those that exist.
func (r *Reads) Scores(key string, count int, getMember func(int) string, found func(index int, score int64)) {
	r.lookup("zmscore", key, count, 1, getMember, func(index int, reply any) error {
		score, err := parseScore(reply)
		found(index, score)
		return err
	})
}

// Score reads one member's score, and calls found if it exists.
func (r *Reads) Score(key, member string, found func(score int64)) {
	r.Scores(key, 1, func(int) string { return member }, func(_ int, score int64) { found(score) })
}

// Rank reads one member's rank, from 0, and calls found if it exists.
func (r *Reads) Rank(key, member string, found func(rank int64)) {
	cmd := r.pipe.ZRank(r.ctx, key, member)
	r.queue(1, func() error {
		if cmd.Err() == nil {
			found(cmd.Val())
		}
		return nil
	})
}

// parseScore reads a score in either version of the protocol.
func parseScore(reply any) (int64, error) {
	if score, ok := reply.(float64); ok {
		return int64(score), nil
	}
	score, err := strconv.ParseFloat(fmt.Sprint(reply), 64)
	return int64(score), err
}

// MemberCount reads the number of members in a sorted set.
func (r *Reads) MemberCount(key string, done func(int64)) {
	r.queueInteger(r.pipe.ZCard(r.ctx, key), done)
}

// FetchMemberCount returns the number of members in a sorted set, or 0 after an error.
func (r *Reads) FetchMemberCount(key string) int64 {
	var memberCount int64
	r.MemberCount(key, func(count int64) { memberCount = count })
	_ = r.Fetch() // kept in r.err
	return memberCount
}

// Count reads the number of members with scores from low to high, inclusive.
func (r *Reads) Count(key string, low, high int64, done func(int64)) {
	r.queueInteger(r.pipe.ZCount(r.ctx, key, formatInt(low), formatInt(high)), done)
}

// Range reads limit members of a sorted set from the rank offset.
func (r *Reads) Range(key string, offset, limit int, reverse bool, found func(Scored)) {
	r.queueRankRange(key, offset, limit, 1, reverse, found)
}

// EventRange is Range for members that hold whole events, and so may be large.
func (r *Reads) EventRange(key string, offset, limit int, reverse bool, found func(Scored)) {
	r.queueRankRange(key, offset, limit, eventWeight, reverse, found)
}

func (r *Reads) queueRankRange(key string, offset, limit, elementWeight int, reverse bool, found func(Scored)) {
	chunkLength, end := maxCommandWeight/elementWeight, offset+limit
	for first := offset; first < end && r.err == nil; first += chunkLength {
		count := min(chunkLength, end-first)
		args := redis.ZRangeArgs{Key: key, Start: first, Stop: first + count - 1, Rev: reverse}
		r.queueRange(args, count*elementWeight, found)
	}
}

func (r *Reads) queueRange(args redis.ZRangeArgs, weight int, found func(Scored)) {
	cmd := r.pipe.ZRangeArgsWithScores(r.ctx, args)
	r.queue(weight, func() error {
		for _, element := range cmd.Val() {
			member, _ := element.Member.(string)
			found(Scored{Member: member, Score: int64(element.Score)})
		}
		return nil
	})
}

// NamesAfter reads a page of the members that sort after cursor, in a set whose scores are all equal.
// The cursor "" starts at the first member. isLast tells done that no page follows.
func (r *Reads) NamesAfter(key, cursor string, done func(members []string, isLast bool)) {
	args := redis.ZRangeArgs{Key: key, Start: "(" + cursor, Stop: "+", ByLex: true, Count: maxCommandWeight}
	cmd := r.pipe.ZRangeArgs(r.ctx, args)
	r.queue(maxCommandWeight, func() error {
		done(cmd.Val(), len(cmd.Val()) < maxCommandWeight)
		return nil
	})
}

// FetchBetween returns up to limit members with scores from low to high, inclusive, lowest
// first. It pages by rank, because an offset within a range of scores costs its length.
func (r *Reads) FetchBetween(key string, low, high int64, limit int) []Scored {
	var lowerCount, rangeCount int64
	if low > Lowest {
		r.Count(key, Lowest, low-1, func(count int64) { lowerCount = count })
	}
	r.Count(key, low, high, func(count int64) { rangeCount = count })
	_ = r.Fetch() // kept in r.err
	var members []Scored
	r.Range(key, int(lowerCount), min(limit, int(rangeCount)), false, func(member Scored) {
		if member.Score >= low && member.Score <= high { // without the write lock, the set may have changed
			members = append(members, member)
		}
	})
	_ = r.Fetch() // kept in r.err
	return members
}

// RangeFrom reads up to limit members with scores of low or more, in one command.
func (r *Reads) RangeFrom(key string, low int64, limit int, found func(Scored)) {
	args := redis.ZRangeArgs{Key: key, Start: formatInt(low), Stop: "+inf", ByScore: true, Count: int64(limit)}
	r.queueRange(args, limit, found)
}

// FetchFrom returns up to limit members with scores of low or more, in one round trip.
func (r *Reads) FetchFrom(key string, low int64, limit int) []Scored {
	var members []Scored
	r.RangeFrom(key, low, limit, func(member Scored) { members = append(members, member) })
	_ = r.Fetch() // kept in r.err
	return members
}
