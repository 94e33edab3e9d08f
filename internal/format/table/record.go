package table

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/base/sealed"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/twin"
)

var recordFormat = sealed.Format[Record]{Magic: "CCTR", Version: 2, Oldest: 1}

const (
	maxMembers = 2048
	// A table's first witnesses are the first sources to be served, and later ones are this far apart.
	maxWitnesses = 8
	witnessEvery = time.Hour
)

// Record is one revision of a scope's tables. It never changes; its methods return new ones.
//
// Tags come from epochs. An epoch is a hash of types as they were when inferred
// or last widened, so adding a column leaves every tag alone, and two nodes that
// disagree about a table can never give the same tag to different bytes.
type Record struct {
	Revision int        `json:"revision"`
	Tables   []Recorded `json:"tables"`
	// Members has the table of each source version that was sampled. Widening
	// one table leaves the tags of the other tables' members alone.
	Members map[string]int `json:"members"`
	// Epoch is for all other sources, and changes with any table's.
	Epoch string `json:"epoch"`
	// Described takes the place of Tables, in the record of sources that describe themselves.
	Described json.RawMessage `json:"described,omitempty"`

	Founders Founders  `json:"founders,omitzero"`
	Room     twin.Room `json:"room"`
	// Outgrown has the room of each later source that needed more, and Roomier that of the sources
	// which come after it. So an arrival renames no twin but its own.
	Outgrown map[string]twin.Room `json:"outgrown,omitempty"`
	Roomier  []laterRoom          `json:"roomier,omitempty"`

	// The rest is set only for a text table. Former are its last shapes, newest first.
	Levels Levels  `json:"levels,omitempty"`
	Former []Shape `json:"former,omitempty"`
	// Whole has the large sources that are not split, and Unsplit stands for all of them.
	Whole   map[string]bool `json:"whole,omitempty"`
	Unsplit bool            `json:"unsplit,omitempty"`

	// Trouble is set only for a catalog's table, whose record has nothing else but its Room.
	Trouble Trouble `json:"trouble,omitzero"`
}

// Trouble is a failure to read one of a table's sources as its catalog says.
type Trouble struct {
	Cause string    `json:"cause"`
	At    time.Time `json:"at"`
}

type laterRoom struct {
	After int64     `json:"after"` // Unix seconds, which is all that a HEAD gives
	Room  twin.Room `json:"room"`
}

// Recorded is one of a scope's tables.
type Recorded struct {
	Schema schema.Table `json:"schema"`
	Epoch  string       `json:"epoch"`
	// Witnesses are a few sources that have these types, oldest first. While one is there, so is the table.
	Witnesses []witness `json:"witnesses,omitempty"`
}

type witness struct {
	Key      string    `json:"key"`
	ID       string    `json:"id"`
	Modified time.Time `json:"modified"`
}

func witnessOf(source objstore.Object) witness {
	return witness{source.Key, memberID(source), source.Modified.UTC()}
}

// firstEpoch leaves out what the sample showed where a rule declares every column,
// so that nodes which share no record still agree.
func firstEpoch(table schema.Table) string {
	if table.Declared() {
		if table.Series = ""; !table.Format.Has(schema.Keyed) {
			table.Columns = nil // a twin has its own header's, and the rule is part of every version
		}
	}
	return digest.OfJSON(table)
}

func newRecord(sources []objstore.Object, profiles []schema.Profile, rule schema.Rule) *Record {
	tables, tableOf := schema.Infer(profiles, rule)
	r := &Record{Members: map[string]int{}}
	leaves := 0
	for _, table := range tables {
		table = table.InDeclaredOrder(rule)
		r.Tables = append(r.Tables, Recorded{Schema: table, Epoch: firstEpoch(table)})
		leaves = max(leaves, table.Leaves())
	}
	for i, source := range sources {
		if len(sources) <= maxMembers || i%(len(sources)/maxMembers+1) == 0 {
			r.Members[memberID(source)] = tableOf[i]
		}
		if t := &r.Tables[tableOf[i]]; t.Witnesses == nil || source.Modified.After(t.Witnesses[0].Modified) {
			t.Witnesses = []witness{witnessOf(source)}
		}
	}
	r.Room = twin.RoomFor(leaves)
	for _, table := range r.Tables {
		r.Epoch += table.Epoch
	}
	if len(r.Tables) > 1 {
		r.Epoch = digest.Of(r.Epoch)
	}
	return r
}

func memberID(source objstore.Object) string { return source.Version()[:16] }

// Version is a hash of all that decides the column files of source.
func (r *Record) Version(scope Scope, source objstore.Object) string {
	epoch := r.Epoch
	if index, ok := r.Member(source); ok {
		epoch = r.Tables[index].Epoch
	}
	return digest.Of(scope.ID, epoch, source.Version(), strconv.Itoa(columnizer.EncoderVersion))
}

// Tag is the current tag of source's twin.
func (r *Record) Tag(scope Scope, source objstore.Object) twin.Tag {
	return twin.NewTag(r.Version(scope, source), r.roomOf(source).Declare(source.Size, schema.Compressed(source.Key)))
}

func (r *Record) roomOf(source objstore.Object) twin.Room {
	room := r.Room
	for _, later := range r.Roomier {
		if source.Modified.Unix() > later.After {
			room = room.Max(later.Room)
		}
	}
	if len(r.Outgrown) > 0 {
		room = room.Max(r.Outgrown[memberID(source)])
	}
	return room
}

// Member gives the table of a source that was sampled.
func (r *Record) Member(source objstore.Object) (int, bool) {
	index, ok := r.Members[memberID(source)]
	return index, ok && index >= 0 && index < len(r.Tables)
}

// TableOf gives the table that source is in, or false when it would start a new one.
func (r *Record) TableOf(source objstore.Object, profile schema.Profile, rule schema.Rule) (int, bool) {
	if index, ok := r.Member(source); ok {
		return index, true
	}
	tables := make([]schema.Table, len(r.Tables))
	for i, table := range r.Tables {
		tables[i] = table.Schema
	}
	// The first match, not the best: a table added later must not take a source away.
	// An empty source matches any table, and has no values to lose.
	index := schema.Match(tables, profile, rule)
	for i := 0; i < index && profile.Dialect.Format != ""; i++ {
		if schema.Match(tables[i:i+1], profile, rule) == 0 {
			return i, true
		}
	}
	return index, index >= 0
}

// SchemaOf gives the types of source's table, or of the table that it would start.
func (r *Record) SchemaOf(source objstore.Object, profile schema.Profile, rule schema.Rule) schema.Table {
	if index, ok := r.TableOf(source, profile, rule); ok {
		return r.Tables[index].Schema
	}
	tables, _ := schema.Infer([]schema.Profile{profile}, rule)
	return tables[0]
}

// Together reports whether two sources of the scope look like one table, without reading them.
func (r *Record) Together(a, b objstore.Object) bool {
	tableA, sampledA := r.Member(a)
	tableB, sampledB := r.Member(b)
	if sampledA && sampledB {
		return tableA == tableB
	}
	return schema.NameShape(a.Key) == schema.NameShape(b.Key)
}

// absorb gives the record under which profile fits, which is r when it fits already, and what that takes.
func (r *Record) absorb(source objstore.Object, profile schema.Profile, rule schema.Rule) (*Record, schema.Change) {
	next := r.clone()
	index, ok := r.TableOf(source, profile, rule)
	if !ok {
		added := r.SchemaOf(source, profile, rule)
		next.Tables = append(next.Tables, Recorded{Schema: added, Epoch: digest.OfJSON(added), Witnesses: []witness{witnessOf(source)}})
		return next, schema.Extended
	}
	var change schema.Change
	next.Tables[index].Schema, change = r.Tables[index].Schema.Absorb(profile)
	if change >= schema.Filled {
		next.retag(index)
	}
	if seen := r.Tables[index].Witnesses; !r.Founders.Has(source) && wantsWitness(seen, source) {
		next.Tables[index].Witnesses = append(slices.Clone(seen[max(0, len(seen)-maxWitnesses+1):]), witnessOf(source))
		change = max(change, schema.Noted)
	}
	if change == schema.Unchanged {
		return r, change
	}
	return next, change
}

func wantsWitness(seen []witness, source objstore.Object) bool {
	if len(seen) >= maxWitnesses {
		return source.Modified.Sub(seen[len(seen)-1].Modified) >= witnessEvery
	}
	id := memberID(source)
	return !slices.ContainsFunc(seen, func(w witness) bool { return w.ID == id })
}

// retag gives new tags to one table's twins, in a record that is not shared yet.
func (r *Record) retag(index int) {
	table := &r.Tables[index]
	table.Schema = table.Schema.Settled()
	table.Epoch = digest.Of(table.Epoch, digest.OfJSON(table.Schema))
	r.Epoch = digest.Of(r.Epoch, table.Epoch)
}

// Fit gives the record under which source's twin is declared at needs bytes or more.
func (r *Record) Fit(source objstore.Object, needs int64) *Record {
	room := r.roomOf(source)
	grown := room.Grow(source.Size, schema.Compressed(source.Key), needs)
	if grown == room {
		return r
	}
	next := r.clone()
	if r.Founders.Has(source) {
		next.Room = grown
		return next
	}
	next.Outgrown = map[string]twin.Room{memberID(source): grown}
	for id, room := range r.Outgrown {
		next.Outgrown[id] = next.Outgrown[id].Max(room)
	}
	after := max(time.Now().Unix(), source.Modified.Unix())
	if n := len(r.Roomier); n == 0 || r.Roomier[n-1].Room.Max(grown) != r.Roomier[n-1].Room {
		next.Roomier = append(slices.Clip(r.Roomier), laterRoom{after, grown})
	}
	return next
}

// Renew gives every source a new tag, for when the old ones may not mean the same on all nodes.
func (r *Record) Renew() *Record {
	next := r.clone()
	next.Epoch, next.Former = digest.Of(r.Epoch), nil
	for i := range next.Tables {
		next.retag(i)
	}
	return next
}

func (r *Record) clone() *Record {
	next := *r
	next.Tables = slices.Clone(r.Tables)
	return &next
}
