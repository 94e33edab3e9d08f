package dirtree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/serde"
	"github.com/colcache/colcache/internal/format/table"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/view"
)

// Defined is the Family of a catalog's tables. Its types follow from a definition alone, with no sample.
type Defined struct {
	*view.Backing
	maps *weighted.Cache[mapKey, *partitionMap]
}

// NewDefined sends no request.
func NewDefined(backing *view.Backing) *Defined {
	const heldMaps = 8
	return &Defined{backing, weighted.New[mapKey](heldMaps, func(*partitionMap) int64 { return 1 })}
}

// splittable is false where the text is changed as it is read.
func splittable(d *catalog.Definition) bool {
	plan, err := serde.Plan(d.Rule, "", strings.NewReader("text\n"))
	return err == nil && plan.Seekable()
}

// Table implements Family.
func (d *Defined) Table(ctx context.Context, scope table.Scope, look Look) (State, error) {
	shape, err := d.shape(ctx, scope, look)
	if err != nil {
		return State{}, err
	}
	now := time.Now()
	today := now.Truncate(quietTime)
	return State{
		Shapes: []Shape{shape}, Latest: now,
		Founded: func(source objstore.Object) bool { return source.Modified.Before(today) },
		MaySplit: func(source objstore.Object) bool {
			return splittable(shape.Definition) && !schema.Compressed(source.Key) && (shape.partitions == nil || !shape.partitions.mixed)
		},
	}, nil
}

func (d *Defined) shape(ctx context.Context, scope table.Scope, look Look) (*definedShape, error) {
	switch {
	case look.Pin != nil && d.Catalog == nil:
		return nil, errors.New("this path comes from --metastore-listen, and needs --catalog here too")
	case look.Pin != nil:
		definition, err := d.Catalog.Pinned(ctx, *look.Pin)
		if err != nil {
			return nil, err
		}
		return d.shapeOf(ctx, definition, scope, true)
	case d.Catalog == nil || scope.Rule.Path != "":
		return nil, ErrOtherFamily
	}
	owner, definition, err := d.owner(ctx, scope.Base())
	if err != nil {
		return nil, err
	}
	shape, err := d.shapeOf(ctx, definition, scope, false)
	if err != nil || owner.Partition != nil || len(owner.Table.PartitionKeys) == 0 {
		return shape, err
	}
	if look.Again {
		d.Catalog.ForgetPlaces(owner.Table.Name)
	}
	shape.partitions, err = d.partitionsAt(ctx, owner, scope.Base())
	return shape, err
}

// shapeOf keeps parts near the size of their text, by which engines choose their joins and splits.
func (d *Defined) shapeOf(ctx context.Context, definition *catalog.Definition, scope table.Scope, pinned bool) (*definedShape, error) {
	room, err := d.Catalog.Notes.Room(ctx, definition.Table)
	room = room.Max(twin.RoomFor(len(serde.TablePlan(definition.Rule).Leaves())))
	if definition.Rule.SerDe.Format == schema.Avro { // which is compressed whatever its name
		room = room.Max(twin.Room{Doublings: 1})
	}
	return &definedShape{Defined: d, Definition: definition, scope: scope, pinned: pinned, room: room}, err
}

// owner fails with ErrOtherFamily for a directory of no table that has a definition.
func (d *Defined) owner(ctx context.Context, dir string) (first catalog.Owner, found *catalog.Definition, err error) {
	owners, err := d.Catalog.Find(ctx, dir)
	for _, owner := range owners {
		definition, refusal := owner.Table.Definition()
		if refusal == nil && owner.Partition != nil {
			if definition, err = owner.Table.DefinitionOf(*owner.Partition); err != nil {
				return first, nil, err
			}
		}
		switch {
		case refusal != nil:
		case found == nil:
			first, found = owner, definition
		case found.ID != definition.ID:
			return first, nil, fmt.Errorf("the catalog's tables %q and %q read it in different ways; query them through --metastore-listen, or give it a [[table]] rule",
				found.Table, definition.Table)
		}
	}
	if err == nil && found == nil {
		err = ErrOtherFamily
	}
	return first, found, err
}

// Outranked fails for a directory whose files a [[table]] rule may cover.
func (d *Defined) Outranked(dir string) error {
	for _, scope := range d.Types.Scopes().In(dir) {
		if scope.Rule.Path != "" {
			return fmt.Errorf("the [[table]] rule %q outranks its definition", scope.Rule.Path)
		}
	}
	return nil
}

// Survey is a word that changes with the files of a table's location.
func (d *Defined) Survey(ctx context.Context, dir string) (string, error) {
	files, err := d.hiveFiles(ctx, dir, false)
	var sum uint64
	for _, file := range files {
		sum ^= markOf(file)
	}
	return strconv.FormatUint(sum, 36), err
}

// withFirstLoad counts the sources of a location's first minute as founders, so that a load is packed at once.
func withFirstLoad(founded func(objstore.Object) bool, sources []objstore.Object) func(objstore.Object) bool {
	end := slices.MinFunc(sources, byArrival.compare).Modified.Truncate(time.Second).Add(time.Minute)
	return func(source objstore.Object) bool { return founded(source) || source.Modified.Before(end) }
}

var errNested = errors.New("it has files in a subdirectory, which some engines read and some do not")

// hiveFiles gives, in key order, the files that Hive reads in a location: all that are not hidden, whatever their names.
func (d *Defined) hiveFiles(ctx context.Context, dir string, nested bool) (files []objstore.Object, err error) {
	listing, err := d.Source.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	if len(listing.Files)+len(listing.Dirs) == 0 {
		// A location may be one file.
		entry, err := d.Source.Stat(ctx, dir)
		if err == nil && !entry.Dir {
			listing.Files = []objstore.Object{entry.Object}
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	files = slices.DeleteFunc(slices.Clone(listing.Files), func(file objstore.Object) bool { return !hiveReads(file) })
	for _, name := range listing.Dirs {
		if hiveHides(name) {
			continue
		}
		below, err := d.hiveFiles(ctx, path.Join(dir, name), true)
		if err != nil {
			return nil, err
		}
		if files = append(files, below...); len(below) > 0 && !nested {
			return nil, fmt.Errorf("%w: %q", errNested, below[0].Key)
		}
	}
	slices.SortFunc(files, byKey.compare)
	return files, nil
}

func hiveHides(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

func hiveReads(file objstore.Object) bool { return file.Size > 0 && !hiveHides(path.Base(file.Key)) }

type definedShape struct {
	*Defined
	*catalog.Definition
	scope  table.Scope
	pinned bool
	room   twin.Room
	// partitions is nil for a directory that is one location.
	partitions *partitionMap
}

func (s *definedShape) ID() string {
	return digest.Of(s.Definition.ID, strconv.Itoa(columnizer.EncoderVersion))
}

func (s *definedShape) Levels() table.Levels {
	if s.partitions == nil {
		return nil
	}
	return s.partitions.levels
}

func (s *definedShape) Columns() []report.Field { return serde.TablePlan(s.Rule).Fields() }

func (s *definedShape) Why() (columns []report.Column) {
	for _, field := range serde.TablePlan(s.Rule).Columns {
		columns = append(columns, report.Column{Name: field.Name, Type: field.TypeName(), Why: fmt.Sprintf("declared by the catalog's table %q", s.Definition.Table)})
	}
	return columns
}

func (s *definedShape) Declare(text int64) int64 { return s.room.Declare(text, false) }

func (s *definedShape) Scope() table.Scope { return s.scope }

func (s *definedShape) Meet(visit *view.Visit) error {
	if s.pinned {
		return nil // its reader has the types from the catalog
	}
	types := schema.Table{Header: schema.HeaderYes}
	for _, field := range serde.TablePlan(s.Rule).Columns {
		types.Columns = append(types.Columns, schema.Column{Key: field.Name, Type: field.Type, Declared: true})
	}
	return meet(visit, view.Visited{Dir: s.scope.Name(), Types: types, Scope: s.scope.ID, Epoch: s.Definition.ID})
}

func (s *definedShape) Maker(part Part, constants Constants) Maker {
	return definedPart{s, part, constants, s.Own(part)}
}

// Own implements Mapped.
func (s *definedShape) Own(part Part) *catalog.Definition {
	if s.partitions == nil {
		return s.Definition
	}
	return cmp.Or(s.partitions.definitionOf(part.Sources[0].Key), s.Definition)
}

// Below implements Mapped.
func (s *definedShape) Below(values []string) (next []string, exists bool) {
	if s.partitions == nil {
		return nil, true
	}
	next, exists = s.partitions.below[pathOf(values)]
	return slices.Clone(next), exists
}

// Files implements Mapped.
func (s *definedShape) Files(ctx context.Context, values []string) (string, []objstore.Object, error) {
	place := catalog.Place{Dir: s.scope.Base()}
	if s.partitions != nil {
		var known bool
		if place, known = s.partitions.places[pathOf(values)]; !known || place.Refusal != nil {
			return "", nil, place.Refusal
		}
	}
	if top, inside := s.Catalog.Root.Dir(s.Location); inside {
		s.Source.Approach(top, place.Dir)
	}
	files, err := s.hiveFiles(ctx, place.Dir, !s.pinned)
	if errors.Is(err, errNested) {
		s.Catalog.Notes.Trouble(ctx, s.Definition.Table, err)
		err = fmt.Errorf("%w; %q is passed on unchanged from now on, so run the query again", err, s.Definition.Table)
	}
	return place.Dir, files, err
}
