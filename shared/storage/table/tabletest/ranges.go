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

// naiveIndex is a model of a table or an index, which sorts and filters a slice.
type naiveIndex struct {
	columns []table.Column
	scan    func(table.Reader, table.Range) ([]*point, error)
}

func (o naiveIndex) keyOf(row *point) table.Key {
	key := make(table.Key, len(o.columns))
	for i := range key {
		key[i] = o.columns[i].Field(row).Interface()
	}
	return key
}

// compare orders a row against a whole or partial key, by as many columns as the key has.
func (o naiveIndex) compare(row *point, key table.Key) int {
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

func (o naiveIndex) sort(rows []*point) {
	slices.SortFunc(rows, func(a, b *point) int { return o.compare(a, o.keyOf(b)) })
}

func (o naiveIndex) filter(sorted []*point, keyRange table.Range) (rows []*point) {
	for _, row := range sorted {
		against := func(bound table.Key) int { return o.compare(row, slices.Concat(keyRange.Prefix, bound)) }
		if against(nil) == 0 && against(keyRange.From) >= 0 && against(keyRange.Through) <= 0 &&
			(len(keyRange.After) == 0 || against(keyRange.After) > 0) &&
			(len(keyRange.Before) == 0 || against(keyRange.Before) < 0) &&
			(keyRange.Limit == 0 || len(rows) < keyRange.Limit) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (o naiveIndex) randomRange(random *rand.Rand, rows []*point) table.Range {
	someKey, length := o.keyOf(pick(random, rows...)), pick(random, 0, 0, 1, 1, 2, 3, 6)
	bound := func() table.Key {
		key := pick(random, someKey, o.keyOf(randomPoint(random)))[length:]
		return key[:random.IntN(len(key)+1)]
	}
	keyRange := table.Range{Prefix: someKey[:length], Limit: pick(random, 0, 0, 1, 5)}
	*pick(random, &keyRange.From, &keyRange.After) = bound()
	*pick(random, &keyRange.Before, &keyRange.Through) = bound()
	return keyRange
}

func rangesMatchModel(s suite) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the test has to repeat
	primary := naiveIndex{points.Schema().Key(), points.Scan}
	var rows []*point
	for range 120 {
		rows = append(rows, randomPoint(random))
	}
	primary.sort(rows)
	rows = slices.CompactFunc(rows, func(a, b *point) bool { return primary.compare(a, points.KeyOf(b)) == 0 })
	put(s, points, rows...)
	put(s, counters, &counter{Name: "in the next table"})

	var (
		keyRanges []table.Range
		each      [][]*point
	)
	for range 40 {
		keyRange := primary.randomRange(random, rows)
		keyRanges, each = append(keyRanges, keyRange), append(each, primary.filter(rows, keyRange))
	}
	s.equal("many ranges at once", mustRead(s, points.ScanEach, keyRanges), each)

	// A driver may put ranges that have limits into one read. These hold fewer rows than their limits add up to, or more.
	for _, limits := range [][]int{{1000}, {1, 2, 1000}, {1}} {
		keyRanges, each = nil, nil
		for range 100 {
			keyRange := primary.randomRange(random, rows)
			keyRange.Limit = pick(random, limits...)
			keyRanges, each = append(keyRanges, keyRange), append(each, primary.filter(rows, keyRange))
		}
		s.equal(fmt.Sprint("many ranges with the limits ", limits), mustRead(s, points.ScanEach, keyRanges), each)
	}

	for _, o := range []naiveIndex{primary, {points.Schema().Indexes[0].Columns, pointsByName.Scan}} {
		o.sort(rows)
		s.equal("all rows", mustRead(s, o.scan, table.Range{}), rows)
		for range 150 {
			keyRange := o.randomRange(random, rows)
			s.equal(fmt.Sprintf("range %+v", keyRange), mustRead(s, o.scan, keyRange), o.filter(rows, keyRange))
		}
	}
}

func indexFollowsWrites(s suite) {
	a, b, c := &point{Group: "3", Name: "a"}, &point{Group: "2", Name: "b"}, &point{Group: "1", Name: "c"}
	put(s, points, a, b, c)
	s.equal("keys", mustRead(s, pointsByName.Keys, table.Range{Limit: 2}), []table.Key{points.KeyOf(c), points.KeyOf(b)})

	b.Value = 7
	s.write(func(w table.Writer) {
		points.DeleteRow(w, a)
		points.Replace(w, b)
		points.Delete(w, points.KeyOf(c)...)
	})
	s.equal("keys after deletes", mustRead(s, pointsByName.Keys, table.Range{}), []table.Key{points.KeyOf(b)})
	var got []*point
	s.ok(s.db.Update(s.Context(), func(w table.Writer) (err error) {
		got, err = pointsByName.Scan(w, table.Range{})
		return err
	}))
	s.equal("rows read in an update", got, []*point{b})
}
