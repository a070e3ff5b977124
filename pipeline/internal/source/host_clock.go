package source

import (
	"fmt"
	"sync"
	"time"
)

// clockSettleTime is how long a jump of this host's clock must last before it is believed.
const clockSettleTime = 30 * time.Second

var (
	processStart = time.Now()
	hostClock    jumpDetector
)

// ReadHostClock returns this host's time, or an error while that has just jumped more than MaxClockLead ahead.
// A NATS server on the same host shares such a jump, so comparing the two clocks would not reveal it.
func ReadHostClock() (time.Time, error) {
	now := time.Now()
	uptime := now.Sub(processStart)
	wallUptime := now.Round(0).Sub(processStart) // Round drops the monotonic reading
	return now, hostClock.checkOffset(wallUptime-uptime, uptime)
}

// jumpDetector follows the offset of the wall clock from the monotonic clock. It is safe for concurrent use.
type jumpDetector struct {
	mu            sync.Mutex
	trustedOffset time.Duration
	settlesAt     time.Duration // the uptime at which a jump is believed, or 0 if there is none
}

func (d *jumpDetector) checkOffset(offset, uptime time.Duration) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if jump := offset - d.trustedOffset; jump > MaxClockLead {
		if d.settlesAt == 0 {
			d.settlesAt = uptime + clockSettleTime
		}
		if uptime < d.settlesAt {
			return fmt.Errorf("this host's clock has jumped %s ahead; the new time is used once it has lasted for %s",
				jump.Round(time.Second), clockSettleTime)
		}
	}
	d.trustedOffset = offset
	d.settlesAt = 0
	return nil
}
