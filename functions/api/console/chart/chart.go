// Package chart lays out the console's charts. Every position is a percentage
// of the plot, so a chart fills any width while its text keeps its size.
package chart

import (
	"math"
	"strconv"
)

// Percent is a position or a length: from the left, or from the top.
type Percent float64

// String is the value of an SVG attribute.
func (p Percent) String() string { return p.number() + "%" }

func (p Percent) number() string {
	return strconv.FormatFloat(math.Round(float64(p)*100)/100, 'f', -1, 64)
}

// Of returns part as a percentage of whole, clamped to between 0 and 100.
func Of(part, whole float64) Percent {
	if whole <= 0 {
		return 0
	}
	return Percent(100 * min(max(part/whole, 0), 1))
}

// Tick is a labelled place on an axis.
type Tick struct {
	At    Percent
	Label string
}

// Band is a strip of the plot that shows Tip when it is pointed at.
type Band struct {
	X, Width Percent
	Tip      string
}

// Part is one quantity of a Bar. Style is its CSS class.
type Part struct {
	Style string
	Value float64
}

// Segment is a Part with its position.
type Segment struct {
	Style    string
	X, Width Percent
}

// Bar is segments laid end to end, with marks to compare them with.
type Bar struct {
	Segments []Segment
	Marks    []Tick
	Tip      string
}

// Stack lays parts out on a bar whose full length is whole.
func Stack(whole float64, parts ...Part) (bar Bar) {
	var sum float64
	for _, p := range parts {
		from := Of(sum, whole)
		if sum += p.Value; p.Value > 0 {
			bar.Segments = append(bar.Segments, Segment{p.Style, from, Of(sum, whole) - from})
		}
	}
	return bar
}

// Axis returns a round end at or above largest, and whole-numbered ticks from zero to it.
func Axis(largest float64) (end float64, ticks []Tick) {
	const intervals = 5
	largest = max(largest, 1)
	step := math.Pow(10, max(math.Floor(math.Log10(largest/intervals)), 0))
	for _, times := range []float64{1, 2, 5, 10} {
		if step*times*intervals >= largest {
			step *= times
			break
		}
	}
	end = math.Ceil(largest/step) * step
	for value := 0.0; value <= end; value += step {
		ticks = append(ticks, Tick{Of(value, end), abbreviate(value)})
	}
	return end, ticks
}

func abbreviate(n float64) string {
	unit := ""
	if n >= 1e6 {
		n, unit = n/1e6, "M"
	} else if n >= 1e3 {
		n, unit = n/1e3, "k"
	}
	return strconv.FormatFloat(n, 'f', -1, 64) + unit
}

// Bucket is one column of a histogram. Label stands at its right edge.
type Bucket struct {
	Count      int64
	Label, Tip string
}

// Column is the rectangle of a Bucket.
type Column struct{ X, Y, Width, Height Percent }

// Plot is a chart with two axes.
type Plot struct {
	X, Y    []Tick
	Lines   []Line
	Columns []Column
	Bands   []Band
}

// Histogram lays buckets side by side.
func Histogram(buckets []Bucket) (p Plot) {
	const maxLabels = 9
	var largest int64
	for _, b := range buckets {
		largest = max(largest, b.Count)
	}
	end, ticks := Axis(float64(largest))
	for _, t := range ticks {
		p.Y = append(p.Y, Tick{100 - t.At, t.Label})
	}
	width, every := Of(1, float64(len(buckets))), (len(buckets)+maxLabels-1)/maxLabels
	for i, b := range buckets {
		x, height := Percent(i)*width, Of(float64(b.Count), end)
		if b.Count > 0 {
			height = max(height, 1) // keep a few late attempts visible beside a million punctual ones
		}
		p.Columns = append(p.Columns, Column{x + width/20, 100 - height, width * 0.9, height})
		p.Bands = append(p.Bands, Band{x, width, b.Tip})
		if (len(buckets)-1-i)%every == 0 {
			p.X = append(p.X, Tick{x + width, b.Label})
		}
	}
	return p
}
