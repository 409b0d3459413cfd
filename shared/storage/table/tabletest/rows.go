package tabletest

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func fullSample() *sample {
	return &sample{
		ID:     "full\x00é",
		window: window{From: epoch.In(time.FixedZone("east", 5*3600)), To: time.Unix(-1, 1)},
		Text:   "naïve `'\"\x00 ☃", Limit: math.MinInt, Small: -128, Medium: 65535, Large: -7,
		Unsigned: math.MaxUint64, Range: 90 * time.Second, Ratio: 0.1, Flag: true,
		Data:   []byte{0, 255, 1},
		Counts: [3]int32{-1, 0, math.MaxInt32}, Shares: [2]float64{math.Inf(-1), math.NaN()},
		Names: [2]label{"", "b"}, Times: [2]time.Time{{}, epoch},
		Struct:  detail{Name: "<a>", Tags: map[string]string{"k": "v"}},
		Pointer: &detail{Name: "p"}, List: []string{"x", ""}, Map: map[string]int64{"big": math.MaxInt64},
		At: time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC),
	}
}

func typesRoundTrip(s suite) {
	empty := &sample{ID: "empty", Data: []byte{}, Pointer: &detail{}, List: []string{}, Map: map[string]int64{}}
	for _, want := range []*sample{fullSample(), empty, {}} {
		put(s, samples, want)
		got := get(s, samples, want.ID)
		s.equal("row", got, want)
		if got.From.Location() != time.UTC {
			s.Errorf("a time came back in %v, want UTC", got.From.Location())
		}
	}
	s.equal("absent row", get(s, samples, "absent"), (*sample)(nil))
	s.equal("key", samples.KeyOf(empty), table.Key{label("empty")})
}

func textIsMadeValid(s suite) {
	put(s, samples, &sample{ID: "\uFFFD", Text: "cut \xe2\x98", Names: [2]label{"\xff"}})
	s.equal("row", get(s, samples, "\uFFFD"), &sample{ID: "\uFFFD", Text: "cut \uFFFD", Names: [2]label{"\uFFFD"}})
	s.equal("row at a key that is not UTF-8", get(s, samples, "\xff"), (*sample)(nil))
}

func rowsShareNoMemory(s suite) {
	modify := func(row *sample) {
		row.Text, row.Data[0], row.Counts[0], row.List[0], row.Pointer.Name = "changed", 9, 9, "changed", "changed"
	}
	s.write(func(w table.Writer) {
		row := fullSample()
		samples.Put(w, row)
		modify(row)
	})
	key := samples.KeyOf(fullSample())
	twice := mustRead(s, samples.GetMany, []table.Key{key, key})
	modify(twice[0])
	s.equal("second copy", twice[1], fullSample())
	s.equal("stored row", get(s, samples, key...), fullSample())
}

func badInput(s suite) {
	unknownTable := table.Define[counter]("Stranger", 1)
	wantError := func(err error, mention string) {
		s.Helper()
		if err == nil || !strings.Contains(err.Error(), mention) {
			s.Errorf("got the error %v, want one that mentions %q", err, mention)
		}
	}
	for mention, write := range map[string]func(table.Writer){
		"Name is a string, got int": func(w table.Writer) { counters.Delete(w, 7) },
		"has 1 parts, want 3":       func(w table.Writer) { events.Delete(w, 7) },
		"has 0 parts, want 1":       func(w table.Writer) { counters.Delete(w) },
		"not UTF-8":                 func(w table.Writer) { counters.Put(w, &counter{Name: "\xff"}) },
		"longer than":               func(w table.Writer) { counters.Put(w, &counter{Name: strings.Repeat("x", 9000)}) },
		"column At":                 func(w table.Writer) { samples.Put(w, &sample{At: epoch.AddDate(9000, 0, 0)}) },
		"Stranger":                  func(w table.Writer) { unknownTable.Put(w, &counter{}) },
	} {
		wantError(s.update(func(w table.Writer) {
			counters.Put(w, &counter{Name: "before"})
			write(w)
			counters.Put(w, &counter{Name: "after"})
		}), mention)
	}
	s.equal("rows after refused commits", len(mustRead(s, counters.Scan, table.Range{})), 0)

	a := table.Key{"a"}
	for mention, keyRange := range map[string]table.Range{
		"both From":   {From: a, After: a},
		"both Before": {Before: a, Through: a},
		"negative":    {Limit: -1},
		"at most 1":   {Prefix: a, From: a},
		"got <nil>":   {Through: table.Key{nil}},
	} {
		_, err := tryRead(s, counters.Scan, keyRange)
		wantError(err, mention)
	}
	_, err := tryRead(s, events.GetMany, []table.Key{{1}})
	wantError(err, "want 3")
	_, err = tryRead(s, unknownTable.Scan, table.Range{})
	wantError(err, "Stranger")
}

func getMany(s suite) {
	a, b := &counter{"a", 1}, &counter{"b", 2}
	put(s, counters, a, b)
	got := mustRead(s, counters.GetMany, []table.Key{{"b"}, {"absent"}, {label("a")}, {"b"}})
	s.equal("rows", got, []*counter{b, nil, a, b})
	s.equal("rows for no keys", len(mustRead(s, counters.GetMany, nil)), 0)

	row := &point{At: epoch, Number: 3}
	put(s, points, row)
	s.equal("row by equal values of other types", get(s, points, "", epoch.Local(), uint8(3), "", 0, time.Time{}), row)
}

func decodeErrors(s suite) {
	put(s, writableDocuments,
		&writableDocument{1, `{"name":"one"}`, 1}, &writableDocument{2, `{"name":`, 2}, &writableDocument{3, `{}`, 300},
		&writableDocument{4, `{"name":"four"}`, 4}, &writableDocument{5, `{}`, 5})
	one, four := &decodedDocument{1, detail{Name: "one"}, 1}, &decodedDocument{4, detail{Name: "four"}, 4}
	wantDamaged := func(err error, keys ...table.Key) {
		s.Helper()
		var damage *table.DecodeError
		if !errors.As(err, &damage) {
			s.Fatalf("got the error %v, want a DecodeError", err)
		}
		s.equal("table", damage.Table, "Documents")
		s.equal("damaged keys", damage.Keys, keys)
	}

	rows, err := tryRead(s, decodedDocuments.GetMany, []table.Key{{1}, {2}, {4}})
	wantDamaged(err, table.Key{2})
	s.equal("rows by key", rows, []*decodedDocument{one, nil, four})

	rows, err = tryRead(s, decodedDocuments.Scan, table.Range{Limit: 2})
	wantDamaged(err, table.Key{2}, table.Key{3})
	s.equal("rows up to a limit", rows, []*decodedDocument{one, four})

	each, err := tryRead(s, decodedDocuments.ScanEach, []table.Range{{Through: table.Key{2}}, {Prefix: table.Key{3}, Limit: 1}, {Prefix: table.Key{4}}})
	wantDamaged(err, table.Key{2}, table.Key{3})
	s.equal("rows of each range", each, [][]*decodedDocument{{one}, nil, {four}})

	many, want := make([]table.Range, 40), make([][]*decodedDocument, 40)
	for i := range many {
		many[i] = table.Range{Prefix: table.Key{i}, Limit: 2}
	}
	want[1], want[4], want[5] = []*decodedDocument{one}, []*decodedDocument{four}, []*decodedDocument{{ID: 5, Size: 5}}
	each, err = tryRead(s, decodedDocuments.ScanEach, many)
	wantDamaged(err, table.Key{2}, table.Key{3})
	s.equal("rows of many ranges", each, want)

	s.write(func(w table.Writer) {
		if _, err := decodedDocuments.Get(w, 2); errors.As(err, new(*table.DecodeError)) {
			decodedDocuments.Delete(w, 2)
		}
	})
	s.equal("damaged row after its deletion", get(s, decodedDocuments, 2), (*decodedDocument)(nil))
}

func renamedFieldKeepsItsColumn(s suite) {
	put(s, counters, &counter{"old", 1})
	put(s, renamedCounters, &renamedCounter{"new", 2})
	s.equal("row written before the rename", get(s, renamedCounters, "old"), &renamedCounter{"old", 1})
	s.equal("row written after it", get(s, counters, "new"), &counter{"new", 2})
}
