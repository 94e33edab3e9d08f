package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/base/fresh"
	"github.com/colcache/colcache/internal/base/weighted"
)

const (
	heldTables    = 4096
	heldPlaces    = 200_000
	parallelCalls = 4
	// A catalog is left alone for restFactor times as long as it took to read all of it.
	restFactor = 10
	// Where there is an older reading, a caller waits for a new one if that took quickScan at most, and for scanPatience at most.
	quickScan, scanPatience = time.Second, 3 * time.Second
	// tableTime is for one table's definition, which a reader of files is waiting for.
	tableTime = 30 * time.Second
)

// Index finds the tables that lie in SOURCE. It is safe for concurrent use.
type Index struct {
	Catalog Catalog
	Root    Root
	Notes   Notes
	// Zone is the one in which Spark and Hive run, or "" if that is not known. It is set before the first call.
	Zone    string
	ttl     time.Duration
	scans   *fresh.Cache[struct{}, *Scan]
	tables  *fresh.Cache[Name, *Table] // nil for one that is gone
	places  *fresh.Cache[Name, *Places]
	pinned  *weighted.Cache[Pin, *Definition]
	pinning flight.Group[Pin, *Definition]
}

// NewIndex sends nothing. A definition that it gives is at most ttl old.
func NewIndex(life context.Context, catalog Catalog, root Root, notes Notes, ttl time.Duration) *Index {
	return &Index{
		Catalog: catalog, Root: root, Notes: notes, ttl: ttl,
		scans:  fresh.New[struct{}](life, ttl, 1, func(*Scan) int64 { return 1 }),
		tables: fresh.New[Name](life, ttl, heldTables, func(*Table) int64 { return 1 }),
		places: fresh.New[Name](life, ttl, heldPlaces, func(p *Places) int64 { return min(int64(len(p.All))+1, heldPlaces) }),
		pinned: weighted.New[Pin](heldTables, func(*Definition) int64 { return 1 }),
	}
}

// Owner is a table, or a partition of it, with the directory that is its location.
type Owner struct {
	Dir   string
	Table *Table
	// Partition is nil for the table's own directory. Partitions below that, and stored as the table says, belong to it.
	Partition *Partition
}

// Scan is the whole catalog at one time.
type Scan struct {
	Tables []*Table
	// Apart has each table's partitions that lie outside its directory, or are stored in another way.
	Apart map[Name][]Partition
	// Failure says why there is no later scan.
	Failure error
	owners  map[string][]Owner
	ended   time.Time
	took    time.Duration
}

// AsOf implements fresh.Dated.
func (s *Scan) AsOf() time.Time { return s.ended }

// Table is Catalog.Table, within the TTL.
func (x *Index) Table(ctx context.Context, name Name) (*Table, error) {
	load := func(ctx context.Context) (*Table, error) {
		table, err := x.askFor(ctx, name)
		if errors.Is(err, ErrNoTable) {
			return nil, nil
		}
		return table, err
	}
	table, err := x.tables.Get(ctx, name, load)
	x.tables.RenewEarly(name, load)
	if err == nil && table == nil {
		err = fmt.Errorf("%q: %w", name, ErrNoTable)
	}
	return table, err
}

func (x *Index) askFor(ctx context.Context, name Name) (*Table, error) {
	ctx, cancel := context.WithTimeout(ctx, tableTime)
	defer cancel()
	return x.Catalog.Table(ctx, name)
}

// Saw keeps a definition that the catalog has just given.
func (x *Index) Saw(table *Table) { x.tables.Set(table.Name, table, time.Now()) }

// Find gives the owners of the nearest location at or above dir: none, one, or several that share it.
// An error means that the catalog could not tell.
func (x *Index) Find(ctx context.Context, dir string) ([]Owner, error) {
	scan, err := x.Scan(ctx)
	if err != nil && ctx.Err() == nil && x.Held() != nil {
		scan, err = x.Held(), nil // an outage fails only the tables that are known
	}
	if err != nil {
		return nil, fmt.Errorf("--catalog: %w", err)
	}
	for {
		var found []Owner
		for _, owner := range scan.owners[dir] {
			if owner.Table, err = x.Table(ctx, owner.Table.Name); errors.Is(err, ErrNoTable) {
				continue
			} else if err != nil {
				return nil, fmt.Errorf("--catalog: %w", err)
			}
			if now, inside := x.Root.Dir(owner.Table.Storage.Location); owner.Partition != nil || inside && now == dir {
				found = append(found, owner)
			}
		}
		if len(found) > 0 || dir == "" {
			return found, nil
		}
		if dir = path.Dir(dir); dir == "." || dir == "/" {
			dir = ""
		}
	}
}

// Held is the latest scan, or nil.
func (x *Index) Held() *Scan {
	scan, _ := x.scans.Held(struct{}{})
	return scan
}

// Scan is within the TTL for a small catalog. A large one, or one that has fallen silent, is read less often, and in the background.
func (x *Index) Scan(ctx context.Context) (*Scan, error) {
	held := x.Held()
	switch {
	case held == nil:
		return x.scans.Get(ctx, struct{}{}, x.scan)
	case held.took <= quickScan:
		patient, cancel := context.WithTimeout(ctx, scanPatience)
		defer cancel()
		scan, err := x.scans.Get(patient, struct{}{}, x.scan)
		if err != nil && patient.Err() != nil && ctx.Err() == nil {
			scan, err = held.after(errors.New("it is slow to answer")), nil
			x.scans.Set(struct{}{}, scan, held.ended.Add(1))
		}
		return scan, err
	case time.Since(held.ended) > x.rest(held.took):
		x.scans.RenewWithin(struct{}{}, x.ttl, func(ctx context.Context) (*Scan, error) {
			scan, err := x.scan(ctx)
			if err != nil {
				scan = held.after(err)
			}
			return scan, nil
		})
	}
	return held, nil
}

// after is the scan as it stands in for one that failed, until another rest is over.
func (s *Scan) after(failure error) *Scan {
	again := *s
	again.Failure, again.ended, again.took = failure, time.Now(), max(s.took, scanPatience)
	return &again
}

func (x *Index) scan(ctx context.Context) (*Scan, error) {
	began := time.Now()
	tables, err := x.Catalog.Tables(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(tables, func(a, b *Table) int { return strings.Compare(a.String(), b.String()) })
	apart := make([][]Partition, len(tables))
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(parallelCalls)
	for i, table := range tables {
		work.Go(func() (err error) {
			apart[i], err = x.partitionsApart(ctx, table, began)
			return err
		})
	}
	if err := work.Wait(); err != nil {
		return nil, err
	}
	scan := &Scan{Tables: tables, Apart: map[Name][]Partition{}, owners: map[string][]Owner{}, ended: time.Now(), took: time.Since(began)}
	own := func(storage Storage, table *Table, partition *Partition) {
		if dir, inside := x.Root.Dir(storage.Location); inside {
			scan.owners[dir] = append(scan.owners[dir], Owner{dir, table, partition})
		}
	}
	for i, table := range tables {
		own(table.Storage, table, nil)
		scan.Apart[table.Name] = apart[i]
		for j := range apart[i] {
			own(apart[i][j].Storage, table, &apart[i][j])
		}
	}
	return scan, nil
}

// partitionsApart asks only about a table that colcache reads. One that the catalog cannot or will not give fails alone, when it is read.
func (x *Index) partitionsApart(ctx context.Context, table *Table, since time.Time) ([]Partition, error) {
	if _, inside := x.Root.Dir(table.Storage.Location); !inside || len(table.PartitionKeys) == 0 {
		return nil, nil
	}
	if _, refusal := table.Definition(); refusal != nil {
		return nil, nil
	}
	places, err := x.PlacesSince(ctx, table, since)
	switch {
	case err == nil:
		return places.apart, nil
	case errors.Is(err, ErrNoTable):
		return nil, nil
	case !errors.As(err, new(*Exception)):
		return nil, err
	case x.Held() != nil:
		return x.Held().Apart[table.Name], nil
	}
	return nil, nil
}

// ReadsAs reports whether two differ in nothing but their locations.
func (s Storage) ReadsAs(other Storage) bool {
	return s.SerDe == other.SerDe && s.InputFormat == other.InputFormat && s.Skewed == other.Skewed &&
		slices.Equal(s.Columns, other.Columns) && maps.Equal(s.SerDeProperties, other.SerDeProperties)
}
