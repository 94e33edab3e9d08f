package listener

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/colcache/colcache/internal/base/digest"
	"github.com/colcache/colcache/internal/base/fresh"
	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/wire"
)

const (
	parquetPackage = "org.apache.hadoop.hive.ql.io.parquet."
	// longestPin leaves room in a file's name for the word after it.
	longestPin = 230
	// markProperty is a SerDe's, by which a copy of a changed definition is known when it comes back.
	markProperty = "colcache.definition"
	textKeys     = `skip\..*|(serialization|avro|textinputformat)\..*|.*\.delim`
)

var (
	// untrue are the properties of the files that a table no longer has.
	untrue = regexp.MustCompile(`(?i)^(totalSize|rawDataSize|numFiles.*|sizeKey|objectCount|averageRecordSize|compressionType|classification|` +
		`bucketing_version|SORTBUCKETCOLSPREFIX|parquet\..*|` + textKeys + `|` +
		`spark\.sql\.(statistics\.totalSize|sources\.schema\.(numBuck|bucketCol|numSortCols|sortCol).*))$`)
	// ofText are those of them that say how the files are read.
	ofText        = regexp.MustCompile(`(?i)^(` + textKeys + `)$`)
	timestampType = regexp.MustCompile(`(?i)(^|[<,:])\s*timestamp\s*($|[>,])`)

	errZone = errors.New("for Spark and Hive only: its timestamps depend on their zone; name that with --engine-timezone")
)

// plainRefusal says why a table is passed on unchanged, as far as its own definition shows.
func (s *Server) plainRefusal(table *catalog.Table, zoned bool) error {
	d, err := table.Definition()
	if err != nil {
		return err
	}
	dir, inside := s.Index.Root.Dir(table.Storage.Location)
	switch {
	case !inside:
		return fmt.Errorf("it lies outside SOURCE, in %q", table.Storage.Location)
	case len(d.Pin().String()) > longestPin:
		return errors.New("its name is too long")
	case s.dirRefusal(dir) != nil:
		return s.dirRefusal(dir)
	case s.Index.Notes.Troubled(table.Name) != nil:
		return s.Index.Notes.Troubled(table.Name)
	case zoned && s.Index.Zone == "" && slices.ContainsFunc(table.Storage.Columns, func(c catalog.Column) bool { return timestampType.MatchString(c.Type) }):
		return errZone
	}
	return nil
}

func (s *Server) placeRefusal(place catalog.Place) error {
	if place.Refusal != nil {
		return place.Refusal
	}
	return s.dirRefusal(place.Dir)
}

func (s *Server) dirRefusal(dir string) error {
	if strings.ContainsAny(dir, `*?[{\`) {
		return fmt.Errorf("Spark and Hive take its location %q for a pattern, and other engines for a name", dir) //nolint:staticcheck // a proper name
	}
	return s.Vet(dir)
}

// refusal looks at the partitions too, since Spark reads them all in their table's format. It does so
// once for a definition: one that is added later is judged when it is asked for.
func (s *Server) refusal(ctx context.Context, table *catalog.Table, zoned bool) (refusal, err error) {
	if refusal = s.plainRefusal(table, zoned); refusal != nil {
		return refusal, nil
	}
	if _, err := s.Index.Notes.Room(ctx, table.Name); err != nil {
		return nil, err
	}
	if refusal = s.Index.Notes.Troubled(table.Name); refusal != nil || len(table.PartitionKeys) == 0 {
		return refusal, nil
	}
	d, _ := table.Definition()
	within := func(age time.Duration) fresh.Load[error] {
		return func(ctx context.Context) (refusal, err error) {
			places, err := s.Index.PlacesSince(ctx, table, time.Now().Add(-age))
			for i := 0; err == nil && refusal == nil && i < len(places.All); i++ {
				refusal = s.placeRefusal(places.All[i])
			}
			return refusal, err
		}
	}
	if refusal, err = s.vetted.Get(ctx, d.Pin(), within(vetTime)); refusal != nil {
		const retryTime = time.Minute
		return s.vetted.Since(ctx, d.Pin(), time.Now().Add(-retryTime), within(retryTime))
	}
	s.vetted.RenewEarly(d.Pin(), within(vetTime/2))
	return nil, err
}

// rewriting is that of one reply.
type rewriting struct {
	*Server
	// zoned says that the client takes a text's timestamps for local times, and Parquet's for instants.
	zoned bool
	// These spare each partition what the first one has found.
	tables   map[catalog.Name]judged
	forms    map[*catalog.Definition]form
	isUntrue map[wire.String]bool
}

func (s *Server) newRewriting(zoned bool) *rewriting {
	return &rewriting{s, zoned, map[catalog.Name]judged{}, map[*catalog.Definition]form{}, map[wire.String]bool{}}
}

// judged is a table, with the reason why it is passed on or nil.
type judged struct {
	*catalog.Table
	refusal error
}

// result finds tables and partitions by their shapes, in whatever a version's calls wrap them.
func (r *rewriting) result(ctx context.Context, value wire.Value) (_ wire.Value, err error) {
	switch v := value.(type) {
	case wire.List:
		v.Items = slices.Clone(v.Items)
		for i := 0; i < len(v.Items) && err == nil; i++ {
			v.Items[i], err = r.result(ctx, v.Items[i])
		}
		return v, err
	case wire.Struct:
		hasStorage := func(id int16) bool { return v.Struct(id).Struct(catalog.StorageSerDe) != nil }
		if hasStorage(catalog.TableStorage) && v.Text(catalog.TableName) != "" {
			return r.table(ctx, v)
		}
		if hasStorage(catalog.PartitionStorage) && v.Text(catalog.PartitionTable) != "" {
			return r.partition(ctx, v)
		}
		v = slices.Clone(v)
		for i := 0; i < len(v) && err == nil; i++ {
			v[i].Value, err = r.result(ctx, v[i].Value)
		}
		return v, err
	}
	return value, nil
}

func (r *rewriting) table(ctx context.Context, raw wire.Struct) (wire.Struct, error) {
	table := catalog.TableOf(raw)
	r.Index.Saw(table)
	if refusal, err := r.refusal(ctx, table, r.zoned); refusal != nil || err != nil {
		return raw, err
	}
	d, _ := table.Definition()
	dir, _ := r.Index.Root.Dir(table.Storage.Location)
	// Spark keeps its lists of a Parquet table's files for as long as the table has one location.
	word := strconv.FormatInt(time.Now().UnixNano(), 36)
	if len(table.PartitionKeys) == 0 {
		files, err := r.Survey(ctx, dir)
		if err != nil {
			r.passed.Add(table.Name, err)
			return raw, nil
		}
		r.passed.Remove(table.Name)
		room, err := r.Index.Notes.Room(ctx, table.Name)
		if err != nil {
			return nil, err
		}
		word = digest.Of(files, fmt.Sprint(room))[:len(word)]
	}
	r.shown.Add(table.Name, struct{}{})
	return r.asParquet(raw, catalog.TableStorage, catalog.TableProperties, d, dir, "."+word)
}

func (r *rewriting) partition(ctx context.Context, raw wire.Struct) (wire.Struct, error) {
	name := catalog.Name{Database: raw.Text(catalog.PartitionDatabase), Table: raw.Text(catalog.PartitionTable)}
	table, met := r.tables[name]
	if !met {
		var err error
		if table.Table, err = r.Index.Table(ctx, name); err == nil {
			table.refusal, err = r.refusal(ctx, table.Table, r.zoned)
		}
		if err != nil {
			return nil, err
		}
		r.tables[name] = table
	}
	if table.refusal != nil {
		return r.asText(raw, table.Table), nil
	}
	place := r.Index.PlaceOf(table.Table, catalog.PartitionOf(raw))
	if refusal := r.placeRefusal(place); refusal != nil {
		d, _ := table.Definition()
		r.vetted.Set(d.Pin(), refusal, time.Now())
		return nil, fmt.Errorf("%q is passed on unchanged from now on, so run the query again: %w", name, refusal)
	}
	return r.asParquet(raw, catalog.PartitionStorage, catalog.PartitionProperties, place.Definition, place.Dir, "")
}

// asText is a partition that is passed on. Trino fetches partitions while it scans, and caches tables, so it may
// still have the table as Parquet, without the properties that say how text is read. Then the partition carries them.
func (r *rewriting) asText(raw wire.Struct, table *catalog.Table) wire.Struct {
	d, err := table.Definition()
	if _, shown := r.shown.Get(table.Name); !shown || err != nil || r.zoned {
		return raw
	}
	lost := maps.Clone(table.Properties)
	if maps.DeleteFunc(lost, func(key, _ string) bool { return !ofText.MatchString(key) }); len(lost) == 0 {
		return raw
	}
	storage := raw.Struct(catalog.PartitionStorage)
	serde := storage.Struct(catalog.StorageSerDe)
	properties := serde.TextMap(catalog.SerDeProperties)
	maps.Copy(properties, lost)
	properties[markProperty] = d.Pin().String()
	serde = serde.With(wire.F(catalog.SerDeProperties, wire.TextMap(properties)))
	return raw.With(wire.F(catalog.PartitionStorage, storage.With(wire.F(catalog.StorageSerDe, serde))))
}

// form is what the storage of all that share a definition has in common.
type form struct {
	pin    string
	fields []wire.Field
}

func (r *rewriting) formOf(plain *catalog.Definition) (_ form, err error) {
	if known, ok := r.forms[plain]; ok {
		return known, nil
	}
	d := plain
	if r.zoned {
		if d, err = d.In(r.Index.Zone); err != nil {
			return form{}, err
		}
	}
	r.Index.Remember(d)
	pin := d.Pin().String()
	serde := wire.Fields(nil, wire.String(parquetPackage+"serde.ParquetHiveSerDe"), wire.TextMap(map[string]string{"serialization.format": "1", markProperty: pin}))
	r.forms[plain] = form{pin, []wire.Field{
		wire.F(catalog.StorageSerDe, serde), wire.F(catalog.StorageProperties, wire.TextMap(nil)),
		wire.F(catalog.StorageInput, wire.String(parquetPackage+"MapredParquetInputFormat")),
		wire.F(catalog.StorageOutput, wire.String(parquetPackage+"MapredParquetOutputFormat")),
		wire.F(catalog.StorageCompressed, wire.Bool(false)), wire.F(catalog.StorageBuckets, wire.I32(-1)),
		wire.F(catalog.StorageBucketColumns, wire.Texts(nil)), wire.F(catalog.StorageOrder, wire.ListOf([]wire.Struct{})),
	}}
	return r.forms[plain], nil
}

// asParquet takes a table or a partition, whose files lie in dir. The suffix ends its new location.
func (r *rewriting) asParquet(raw wire.Struct, storageField, propertiesField int16, d *catalog.Definition, dir, suffix string) (wire.Struct, error) {
	f, err := r.formOf(d)
	location := strings.TrimSuffix(r.Tables+"/"+dir, "/") + "/" + f.pin + suffix
	storage := raw.Struct(storageField).With(f.fields...).With(wire.F(catalog.StorageLocation, wire.String(location)))
	properties := wire.TextMap(nil)
	for pair := range slices.Chunk(wire.Get[wire.Map](raw, propertiesField).Items, 2) {
		key, _ := pair[0].(wire.String)
		if _, known := r.isUntrue[key]; !known {
			r.isUntrue[key] = untrue.MatchString(string(key))
		}
		if !r.isUntrue[key] {
			properties.Items = append(properties.Items, pair...)
		}
	}
	return raw.With(wire.F(storageField, storage), wire.F(propertiesField, properties)), err
}

// Status counts calls.
func (s *Server) Status() *report.Metastore {
	return &report.Metastore{URL: "thrift://" + s.address, Calls: s.calls.Load(), Failures: s.failures.Load()}
}

// PassedOn says why a table of a scan is passed on unchanged, or is nil. It sends no request.
func (s *Server) PassedOn(table *catalog.Table, apart []catalog.Partition) error {
	refusal := s.plainRefusal(table, false)
	for i := 0; i < len(apart) && refusal == nil; i++ {
		refusal = s.placeRefusal(s.Index.PlaceOf(table, apart[i]))
	}
	if d, _ := table.Definition(); refusal == nil && len(table.PartitionKeys) > 0 {
		refusal, _ = s.vetted.Held(d.Pin())
	} else if refusal == nil {
		refusal, _ = s.passed.Get(table.Name)
	}
	if refusal == nil {
		return s.plainRefusal(table, true)
	}
	return refusal
}
