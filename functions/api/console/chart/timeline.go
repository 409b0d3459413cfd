package chart

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// Point is a duration measured over the step that begins at At.
type Point struct {
	At    time.Time
	Value time.Duration
	// Tip is the point's line in the tooltip of its step.
	Tip string
}

// Series is points in order of time. Style is its CSS class.
type Series struct {
	Style  string
	Points []Point
}

// Line is a Series as SVG paths in a box of 100 by 100.
type Line struct{ Style, Path, Dots string }

const day = 24 * time.Hour

var (
	// levels are the gridlines of the logarithmic axis.
	levels = []time.Duration{
		time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second, 10 * time.Second,
		time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, day,
	}
	tickIntervals = []time.Duration{
		time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
		time.Hour, 2 * time.Hour, 6 * time.Hour, day, 2 * day, 7 * day,
	}
)

// Timeline plots durations on a logarithmic axis, since milliseconds and minutes
// share a chart. A line breaks where a step has no point.
func Timeline(from, to time.Time, step time.Duration, all []Series) (p Plot) {
	const maxDots = 40
	largest := 100 * time.Millisecond
	for _, s := range all {
		for _, point := range s.Points {
			largest = max(largest, point.Value)
		}
	}
	shown, _ := slices.BinarySearch(levels, largest)
	top := max(largest, levels[min(shown, len(levels)-1)])
	y := func(d time.Duration) Percent { return 100 - Of(decades(d), decades(top)) }
	x := func(t time.Time) Percent { return Of(t.Sub(from).Seconds(), to.Sub(from).Seconds()) }
	for _, level := range levels[:min(shown+1, len(levels))] {
		p.Y = append(p.Y, Tick{y(level), span.Duration(level).String()})
	}
	p.X = timeTicks(from, to, x)

	tips := map[int64]string{}
	for _, s := range all {
		var path, dots strings.Builder
		for i, point := range s.Points {
			place := x(point.At.Add(step/2)).number() + " " + y(point.Value).number()
			if joined := i > 0 && point.At.Sub(s.Points[i-1].At) <= step; joined {
				path.WriteString("L" + place)
			} else {
				path.WriteString("M" + place)
			}
			if to.Sub(from) <= maxDots*step || isIsolated(s.Points, i, step) {
				dots.WriteString("M" + place + "h0")
			}
			tips[point.At.Unix()] += "\n" + point.Tip
		}
		p.Lines = append(p.Lines, Line{s.Style, path.String(), dots.String()})
	}
	for at := from.Truncate(step); at.Before(to); at = at.Add(step) {
		if tip := tips[at.Unix()]; tip != "" {
			p.Bands = append(p.Bands, Band{x(at), x(at.Add(step)) - x(at), at.UTC().Format("Jan 2 15:04 UTC") + tip})
		}
	}
	return p
}

// isIsolated reports whether a point has no neighbour, so that only a dot can show it.
func isIsolated(points []Point, i int, step time.Duration) bool {
	return (i == 0 || points[i].At.Sub(points[i-1].At) > step) && (i == len(points)-1 || points[i+1].At.Sub(points[i].At) > step)
}

// decades is the position of d on the logarithmic axis: 0 for 1 ms, 3 for 1 s.
func decades(d time.Duration) float64 {
	return math.Log10(float64(max(d, levels[0])) / float64(levels[0]))
}

func timeTicks(from, to time.Time, x func(time.Time) Percent) (ticks []Tick) {
	const maxTicks = 7
	i, _ := slices.BinarySearch(tickIntervals, to.Sub(from)/maxTicks)
	interval, layout := tickIntervals[min(i, len(tickIntervals)-1)], "15:04"
	if interval >= day {
		layout = "Jan 2"
	}
	for at := from.Add(interval - 1).Truncate(interval); !at.After(to); at = at.Add(interval) {
		ticks = append(ticks, Tick{x(at), at.UTC().Format(layout)})
	}
	return ticks
}
