package presence

import (
	"cmp"

	"github.com/tinylib/msgp/msgp"
)

// device is the latest event of one of a member's devices.
type device struct {
	name  string
	event deviceEvent
}

type deviceEvent struct {
	time    int64
	stamp   int64
	isLeave bool
	isSet   bool
}

// merge returns the event with the later stamp. On equal stamps, the one that is later in the stream wins.
func (earlier deviceEvent) merge(later deviceEvent) deviceEvent {
	if earlier.isSet && earlier.stamp > later.stamp {
		return earlier
	}
	return later
}

// mergeDevices combines two lists that are sorted by name, of which added is later in the stream.
func mergeDevices(stored, added []device) []device {
	merged := make([]device, 0, len(stored)+len(added))
	for _, next := range added {
		for len(stored) > 0 && stored[0].name < next.name {
			merged = append(merged, stored[0])
			stored = stored[1:]
		}
		if len(stored) > 0 && stored[0].name == next.name {
			next.event = stored[0].event.merge(next.event)
			stored = stored[1:]
		}
		merged = append(merged, next)
	}
	return append(merged, stored...)
}

// appendDevice appends a device's name, its time, and twice its stamp, plus one for a leave.
func appendDevice(target []byte, d device) []byte {
	stamp := 2 * d.event.stamp
	if d.event.isLeave {
		stamp++
	}
	target = msgp.AppendString(target, d.name)
	target = msgp.AppendInt64(target, d.event.time)
	return msgp.AppendInt64(target, stamp)
}

func parseDevices(encoded string) ([]device, error) {
	var devices []device
	for rest := []byte(encoded); len(rest) > 0; {
		name, afterName, nameErr := msgp.ReadStringBytes(rest)
		eventTime, afterTime, timeErr := msgp.ReadInt64Bytes(afterName)
		stamp, afterStamp, stampErr := msgp.ReadInt64Bytes(afterTime)
		if err := cmp.Or(nameErr, timeErr, stampErr); err != nil {
			return nil, err
		}
		latest := deviceEvent{time: eventTime, stamp: stamp >> 1, isLeave: stamp&1 == 1, isSet: true}
		devices = append(devices, device{name: name, event: latest})
		rest = afterStamp
	}
	return devices, nil
}
