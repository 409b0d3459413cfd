package tabletest

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomPoint draws from few values, so that keys share prefixes, and from
// those that an encoding is most likely to put out of order.
func randomPoint(random *rand.Rand) *point {
	texts := []string{"", "a", "a\x00", "a\x00\x01", "ab", "é"}
	times := []time.Time{{}, time.Unix(-1, 5).UTC(), epoch, epoch.Add(1)}
	return &point{
		Group:  pick(random, texts...),
		At:     pick(random, times...),
		Number: pick[int64](random, math.MinInt64, -1, 0, 255, math.MaxInt64),
		Name:   label(pick(random, texts...)),
		Rank:   pick[int16](random, -300, 0, 1),
		Since:  pick(random, times...),
		Value:  random.IntN(1000),
	}
}

// order is a naive model of a table or index.
type order struct {
	columns []table.Column
	scan    func(table.Reader, table.Range) ([]*point, error)
}

func (o order) keyOf(row *point) table.Key {
	key := make(table.Key, len(o.columns))
	for i := range key {
		key[i] = o.columns[i].Field(row).Interface()
	}
	return key
}

// compare looks only at as many columns as the key has.
func (o order) compare(row *point, key table.Key) int {
	a, _ := table.AppendKeyParts(nil, o.columns, o.keyOf(row))
	b, _ := table.AppendKeyParts(nil, o.columns, key)
	for i := range b {
		sign := cmp.Or(cmp.Compare(a[i].String, b[i].String), cmp.Compare(a[i].Int, b[i].Int), a[i].Time.Compare(b[i].Time))
		if o.columns[i].Desc {
			sign = -sign
		}
		if sign != 0 {
			return sign
		}
	}
	return 0
}

func (o order) sort(rows []*point) {
	slices.SortFunc(rows, func(a, b *point) int { return o.compare(a, o.keyOf(b)) })
}

func (o order) filter(sorted []*point, span table.Range) (rows []*point) {
	for _, row := range sorted {
		against := func(bound table.Key) int { return o.compare(row, slices.Concat(span.Prefix, bound)) }
		if against(nil) == 0 && against(span.From) >= 0 && against(span.Through) <= 0 &&
			(len(span.After) == 0 || against(span.After) > 0) &&
			(len(span.Before) == 0 || against(span.Before) < 0) &&
			(span.Limit == 0 || len(rows) < span.Limit) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (o order) randomRange(random *rand.Rand, rows []*point) table.Range {
	near, length := o.keyOf(pick(random, rows...)), pick(random, 0, 0, 1, 1, 2, 3, 6)
	bound := func() table.Key {
		key := pick(random, near, o.keyOf(randomPoint(random)))[length:]
		return key[:random.IntN(len(key)+1)]
	}
	span := table.Range{Prefix: near[:length], Limit: pick(random, 0, 0, 1, 5)}
	*pick(random, &span.From, &span.After) = bound()
	*pick(random, &span.Before, &span.Through) = bound()
	return span
}

func rangesMatchModel(s suite) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the test has to repeat
	primary := order{points.Schema().Key(), points.Scan}
	var rows []*point
	for range 120 {
		rows = append(rows, randomPoint(random))
	}
	primary.sort(rows)
	rows = slices.CompactFunc(rows, func(a, b *point) bool { return primary.compare(a, points.KeyOf(b)) == 0 })
	put(s, points, rows...)
	put(s, counters, &counter{Name: "in the next table"})

	var (
		spans []table.Range
		each  [][]*point
	)
	for range 40 {
		span := primary.randomRange(random, rows)
		spans, each = append(spans, span), append(each, primary.filter(rows, span))
	}
	s.equal("many ranges at once", must(s, points.ScanEach, spans), each)

	for _, o := range []order{primary, {points.Schema().Indexes[0].Columns, pointsByName.Scan}} {
		o.sort(rows)
		s.equal("all rows", must(s, o.scan, table.Range{}), rows)
		for range 150 {
			span := o.randomRange(random, rows)
			s.equal(fmt.Sprintf("range %+v", span), must(s, o.scan, span), o.filter(rows, span))
		}
	}
}

func indexFollowsWrites(s suite) {
	a, b, c := &point{Group: "3", Name: "a"}, &point{Group: "2", Name: "b"}, &point{Group: "1", Name: "c"}
	put(s, points, a, b, c)
	s.equal("keys", must(s, pointsByName.Keys, table.Range{Limit: 2}), []table.Key{points.KeyOf(c), points.KeyOf(b)})

	b.Value = 7
	s.write(func(w table.Writer) {
		points.DeleteRow(w, a)
		points.Replace(w, b)
		points.Delete(w, points.KeyOf(c)...)
	})
	s.equal("keys after deletes", must(s, pointsByName.Keys, table.Range{}), []table.Key{points.KeyOf(b)})
	var got []*point
	s.ok(s.db.Update(s.Context(), func(w table.Writer) (err error) {
		got, err = pointsByName.Scan(w, table.Range{})
		return err
	}))
	s.equal("rows read in an update", got, []*point{b})
}
