package schedule

import "math/bits"

// A set holds numbers from 0 to 63, one bit each.
type set uint64

func (s set) has(n int64) bool { return s>>n&1 == 1 }

func (s set) size() int64 { return int64(bits.OnesCount64(uint64(s))) }

// below returns the members less than n, which may be past 63.
func (s set) below(n int64) set { return s & (1<<n - 1) }

func (s set) lowest() int64 { return int64(bits.TrailingZeros64(uint64(s))) }

func (s set) highest() int64 { return int64(bits.Len64(uint64(s))) - 1 }

// nth returns the member that has n lower ones.
func (s set) nth(n int64) int64 {
	for range n {
		s &= s - 1
	}
	return s.lowest()
}
