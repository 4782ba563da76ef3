package storage

import (
	"math"

	"github.com/writ-dev/writ/internal/store"
)

// Level says how short of room the ledger or a namespace is.
type Level int

// New work is held at Full.
const (
	Enough Level = iota
	Low
	Full
)

// shareOfRoom is how many times the room that is left one namespace may take. Alone, it leaves about a tenth to others.
const shareOfRoom = 9

// Report is the ledger's room at one time, in bytes. It is never changed.
type Report struct {
	Level Level
	Used  int64
	// Bounded is false if nothing says how much room there is. Room is what new calls may still take.
	Bounded bool
	Room    int64
	// Quota is what one namespace may take now, or 0 for no limit. Tenants is what each took at the last count.
	Quota   int64
	Tenants map[string]int64

	// byCapacity is set if the capacity leaves less room than the volume, and byShare if the room lowers the quota.
	byCapacity, byShare bool
	// needsCount is set if the tenants' usage may soon decide whether calls are held.
	needsCount bool
}

// reserveOf is the part of a disk that new calls may not take.
func reserveOf(size int64) int64 { return min(max(size/20, 128<<20), size/4, 1<<30) }

func nearly(used, limit int64) bool { return used >= limit-limit/5 }

func newReport(limits Limits, space store.Space, usage store.Usage) *Report {
	// Files that have shrunk since the count have given up some of what was freed.
	freed := max(0, usage.Freed-max(0, usage.Files-space.Files))
	r := &Report{Used: max(0, space.Files-space.Reusable-freed), Room: math.MaxInt64, Quota: limits.Quota, Tenants: usage.Tenants}
	var reserve int64
	if space.Volume > 0 {
		reserve = reserveOf(space.Volume)
		if r.Bounded, r.Room = true, space.Free+space.Reusable-reserve; space.Blocked {
			r.Room = 0
		}
	}
	if room := limits.Capacity - reserveOf(limits.Capacity) - r.Used; limits.Capacity > 0 && room < r.Room {
		r.Bounded, r.byCapacity, r.Room, reserve = true, true, room, reserveOf(limits.Capacity)
	}
	switch r.Room = max(0, r.Room); {
	case !r.Bounded:
	case r.Room == 0:
		r.Level = Full
	case nearly(r.Used, r.Used+r.Room), r.Room < reserve:
		r.Level = Low
	}
	// Only once the ledger itself has given warning.
	if r.Level == Low && (r.Quota == 0 || shareOfRoom*r.Room < r.Quota) {
		r.Quota, r.byShare = shareOfRoom*r.Room, true
	}
	r.needsCount = r.Quota > 0 || r.Level != Enough || (r.Bounded && freed > 0 && nearly(space.Files, r.Used+r.Room))
	return r
}

// LevelOf says how near a tenant is to the quota.
func (r *Report) LevelOf(tenant string) Level {
	switch {
	case r.Quota == 0 || tenant == store.NoTenant:
		return Enough
	case r.Tenants[tenant] >= r.Quota:
		return Full
	case nearly(r.Tenants[tenant], r.Quota):
		return Low
	}
	return Enough
}
