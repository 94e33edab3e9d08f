package catalog

import (
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/fakeglue"
	"github.com/colcache/colcache/internal/testkit/mountproc"
)

func TestDefinitionsAreRules(t *testing.T) {
	dir := rig.Dir(t, map[string]string{
		"sales/day=1/000000_0": "1,1.5,unread\nx,2\n", "sales/day=1/_hidden": "7\n", "sales/day=2/a.bak": "2,3,kept\n", "sales/day=9/a.csv": "9,9\n",
		"moved/a.csv": "3,4\n", "ruled/a.csv": "id\n007\n", "plain/a.csv": "n\n5\n", "twice/a.csv": "1,2\n",
	})
	text := func(below string, more ...string) fakeglue.Storage {
		return fakeglue.Text("file://"+dir+"/"+below, append([]string{"id int", "price decimal(10,2)"}, more...)...)
	}
	sales := fakeglue.Table{Name: "sales", StorageDescriptor: text("sales"), PartitionKeys: []fakeglue.Column{{Name: "day", Type: "int"}}, Partitions: []fakeglue.Partition{
		{Values: []string{"1"}, StorageDescriptor: text("sales/day=1")}, {Values: []string{"3"}, StorageDescriptor: text("moved")},
	}}
	glue := fakeglue.Start(t, sales, fakeglue.Table{Name: "ruled", StorageDescriptor: text("ruled")},
		fakeglue.Table{Name: "one", StorageDescriptor: text("twice")}, fakeglue.Table{Name: "other", StorageDescriptor: text("twice", "s string")})
	glue.Throttle(1)
	rules := rig.Config(t, "[[table]]\npath = 'ruled/**'\nheader = true\ncolumns = ['id text']\n")
	node := suite.MountWith(t, withGlue(mountproc.Options{Source: dir}, glue, "--config", rules))
	table := node.Path("@tables/sales/current")

	wantSoon(t, node, table, "day, id, price::text, typeof(id)", "[[1 1 1.50 INTEGER] [1 NULL 2.00 INTEGER] [3 3 4.00 INTEGER]]")
	wantSoon(t, node, node.Path("@tables/moved/current"), "price::text", "[[4.00]]")
	wantSoon(t, node, node.Path("@parquet/sales"), "sum(price)::text", "[[15.50]]")
	node.Want("select price::text from "+node.File("moved/a.csv"), "4.00")
	rig.WantMatch(t, "explain", node.Run("explain", node.Path("moved/a.csv")), `decimal\(10, ?2\)`, "default.sales")
	rig.WantMatch(t, "ddl", node.Run("ddl", table, "--engine", "spark"), `decimal\(10, ?2\)`)
	for _, ruled := range []string{"@parquet/ruled", "@tables/ruled/current"} {
		wantSoon(t, node, node.Path(ruled), "id", "[[007]]")
	}
	if got, err := rowsIn(node, node.Path("@tables/twice/current"), "*"); err == nil {
		t.Errorf("a directory with two definitions gives %s", got)
	}

	// Old partitions keep their columns.
	sales.StorageDescriptor = text("sales", "note string")
	sales.Partitions = append(sales.Partitions, fakeglue.Partition{Values: []string{"2"}, StorageDescriptor: text("sales/day=2", "note string")})
	glue.Put(sales)
	wantSoon(t, node, table, "day, note", "[[1 NULL] [1 NULL] [2 kept] [3 NULL]]")

	glue.SetDown(true)
	for _, needy := range []string{table, node.Path("@parquet/sales")} {
		rig.Eventually(t, "the outage shows", func() bool {
			got, err := rowsIn(node, needy, "distinct typeof(price)")
			if err == nil && got != "[[DECIMAL(10,2)]]" {
				t.Fatalf("during an outage %s gives %s", needy, got)
			}
			return err != nil
		})
	}
	wantSoon(t, node, node.Path("@tables/plain/current"), "n", "[[5]]")
	rig.WantMatch(t, "status", node.Run("status", node.Dir), "AccessDenied", "read it in different ways")
	glue.SetDown(false)
	wantSoon(t, node, table, "count(*)", "[[4]]")
}

func TestACatalogsFaultsSpareOtherTables(t *testing.T) {
	t.Parallel()
	dir := rig.Dir(t, map[string]string{"plain/a.csv": "n\n5\n", "later/a.csv": "n\n6\n", "denied/p=1/a.csv": "1\n"})
	glue := fakeglue.Start(t, fakeglue.Table{
		Name: "denied", StorageDescriptor: fakeglue.Text("file:"+dir+"/denied", "n int"), PartitionKeys: []fakeglue.Column{{Name: "p", Type: "int"}}, Denied: true,
	})
	node := suite.MountWith(t, withGlue(mountproc.Options{Source: dir}, glue))
	wantSoon(t, node, node.Path("@tables/plain/current"), "n", "[[5]]")
	if got, err := rowsIn(node, node.Path("@tables/denied/current"), "n"); err == nil {
		t.Errorf("a table whose partitions are denied gives %s", got)
	}

	defer glue.Silence()()
	rig.Eventually(t, "the silence shows", func() bool {
		wantSoon(t, node, node.Path("@tables/later/current"), "n", "[[6]]")
		return node.Status().Catalog.Error == "it is slow to answer"
	})
}
