//go:build engines

package engines

import (
	"fmt"
	"maps"
	"path/filepath"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/testkit/duck"
	"github.com/colcache/colcache/internal/testkit/fakeglue"
	"github.com/colcache/colcache/internal/testkit/icewriter"
	"github.com/colcache/colcache/internal/testkit/mountproc"
)

func glueColumns(columns []catalog.Column) []types.Column {
	converted := []types.Column{}
	for _, c := range columns {
		converted = append(converted, types.Column{Name: &c.Name, Type: &c.Type})
	}
	return converted
}

func glueStorage(s catalog.Storage) *types.StorageDescriptor {
	return &types.StorageDescriptor{
		Columns: glueColumns(s.Columns), Location: &s.Location, InputFormat: &s.InputFormat, OutputFormat: new("org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat"),
		SerdeInfo: &types.SerDeInfo{SerializationLibrary: &s.SerDe, Parameters: s.SerDeProperties},
	}
}

func putInGlue(t *testing.T, api *glue.Client, table *catalog.Table, partitions ...catalog.Partition) {
	_, err := api.CreateTable(t.Context(), &glue.CreateTableInput{DatabaseName: &table.Database, TableInput: &types.TableInput{
		Name: &table.Table, TableType: new("EXTERNAL_TABLE"), Parameters: table.Properties, PartitionKeys: glueColumns(table.PartitionKeys), StorageDescriptor: glueStorage(table.Storage),
	}})
	rig.Check(t, err)
	for _, p := range partitions {
		_, err := api.CreatePartition(t.Context(), &glue.CreatePartitionInput{
			DatabaseName: &table.Database, TableName: &table.Table, PartitionInput: &types.PartitionInput{Values: p.Values, StorageDescriptor: glueStorage(p.Storage)},
		})
		rig.Check(t, err)
	}
}

func metastoreAt(t *testing.T, uri string) catalog.Metastore {
	hive, err := catalog.NewHive(uri)
	rig.Check(t, err)
	return catalog.Metastore{Caller: hive}
}

// testGlueEngines copies the metastore's tables to moto, which has its own reading of Glue's API and of its filters.
func testGlueEngines(t *testing.T, w *warehouse, engine trino, moto string) {
	api := glue.New(glue.Options{BaseEndpoint: &moto, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	_, err := api.CreateDatabase(t.Context(), &glue.CreateDatabaseInput{DatabaseInput: &types.DatabaseInput{Name: new("default")}})
	rig.Check(t, err)
	metastore, named := metastoreAt(t, w.uri), func(table string) catalog.Name { return catalog.Name{Database: "default", Table: table} }
	tables, err := metastore.Tables(t.Context())
	rig.Check(t, err)
	for _, table := range tables {
		if partitions, err := metastore.Partitions(t.Context(), table.Name); table.Kind != "VIRTUAL_VIEW" {
			rig.Check(t, err)
			putInGlue(t, api, table, partitions...)
		}
	}

	sales, err := metastore.Table(t.Context(), named("sales"))
	rig.Check(t, err)
	at := func(dir string) catalog.Storage {
		s := sales.Storage
		s.Location = "file:" + filepath.Join(w.dir, dir)
		return s
	}
	putInGlue(t, api, &catalog.Table{Name: named("sold"), Storage: at("sold"), PartitionKeys: []catalog.Column{{Name: "shop", Type: "string"}, {Name: "day", Type: "date"}}},
		catalog.Partition{Values: []string{"a/b", "2024-01-31"}, Storage: at("sales/day=9")}, catalog.Partition{Values: []string{"c", "2024-02-01"}, Storage: at("else where/x")})

	writer, err := icewriter.Create(t.Context(), w.dir, 2, iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "n", Type: iceberg.PrimitiveTypes.Int64}))
	rig.Check(t, err)
	rig.Check(t, writer.Append(t.Context(), `[{"n": 1}]`))
	rig.Check(t, writer.Append(t.Context(), `[{"n": 10}]`)) // which the catalog never hears of
	passed := []*catalog.Table{
		{Name: named("ice"), Storage: at(icewriter.Dir), Properties: map[string]string{"table_type": "ICEBERG", "metadata_location": at(icewriter.Dir + "/metadata/v2.metadata.json").Location}},
		{Name: named("projected"), Storage: at("projected"), PartitionKeys: sales.PartitionKeys, Properties: map[string]string{
			"projection.enabled": "true", "projection.day.type": "integer", "projection.day.range": "1,9", "storage.location.template": at("sales/day=${day}").Location,
		}},
	}
	for _, table := range passed {
		putInGlue(t, api, table)
	}

	node := suite.MountWith(t, mountproc.Options{Source: w.dir, Flags: []string{"--catalog", "glue://", "--region", "us-east-1", "--metastore-listen", w.port}, Env: fakeglue.Env(moto)})
	w.wantAnswers(t, engine)
	for query, want := range map[string][][]string{
		"select id from sold where shop = 'a/b'":                                    {{"9"}},
		"select shop from sold where day >= date '2024-02-01' and shop <> 'it''s'":  {{"c"}},
		"select shop from sold where day < date '2024-02-01' or shop in ('x', 'y')": {{"a/b"}},
		"select max(id) from sold where shop > 'x'":                                 {{duck.Null}},
	} {
		wantRows(t, "Spark: "+query, sparkRows(t, w.through, query), want)
		wantRows(t, "Trino: "+query, engine.query(t, inCatalog("through", query)), want)
	}
	if !w.readsColumns(t, "sales") {
		t.Error("sales is read as text")
	}
	wantRows(t, "Trino's tables", engine.query(t, `show tables from through."default" like 's%'`), [][]string{{"sales"}, {"sold"}})
	wantRows(t, "Spark's tables", sparkRows(t, w.through, "show tables like 'so*'"), [][]string{{"default", "sold", "False"}})

	node.Want("select sum(n) from "+duck.Parquet(node.Path("@tables/"+icewriter.Dir+"/current/*.parquet")), "1")
	for _, want := range passed {
		got, err := metastoreAt(t, "thrift://127.0.0.1:"+w.port).Table(t.Context(), want.Name)
		if rig.Check(t, err); fmt.Sprint(got.Storage) != fmt.Sprint(want.Storage) || !maps.Equal(got.Properties, want.Properties) {
			t.Errorf("%s is shown as %+v", want.Name, got)
		}
	}
}
