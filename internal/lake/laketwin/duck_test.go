package laketwin

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/colcache/colcache/internal/testkit/duck"
)

// DuckDB answers min and max from a footer where it can, and skips row groups by it.
func TestDuckDBReadsItsOwnFilesSifted(t *testing.T) {
	db := must(duck.Open(t.Context()))
	defer db.Close()
	source, twin := filepath.Join(t.TempDir(), "source.parquet"), filepath.Join(t.TempDir(), "twin.parquet")
	for _, options := range []string{"codec snappy", "codec brotli, row_group_size 2048", "codec zstd, parquet_version v2", "codec lz4_raw, dictionary_size_limit 1"} {
		err := db.Exec(t.Context(), fmt.Sprintf(`copy (select i, i %% 2 = 0 as even, nullif(i %% 9, 4)::int as few, 'w' || i %% 700 as word,
			case when i %% 3 = 0 then 'zz' else md5(i::text) end as hash, (i / 7 - 99)::decimal(15, 2) as price, i::decimal(30, 2) as wide,
			case when i = 5 then 'nan'::double else i %% 6 end as real, date '1990-01-01' + (i %% 2500)::int as day, md5(i::text)::uuid as id,
			case when i %% 5 > 0 then range(i %% 4) end as list, {'a': nullif(i %% 3, 1), 'b': [word, null]} as nested, map {word: i} as named
			from range(7000) t(i)) to %s (%s)`, duck.Quote(source), options))
		if err != nil {
			t.Fatal(err)
		}
		data, manifest := encoded(t, must(asStored(t, must(os.ReadFile(source)), everyNth(3))))
		if err := os.WriteFile(twin, data, 0o600); err != nil || string(manifest.Origin) != `{"sifted":true}` {
			t.Fatalf("with %s it was made as %s: %v", options, manifest.Origin, err)
		}
		for _, query := range []string{
			duck.Digest("%s"), "select min(columns(*))::text, max(columns(*))::text, count(columns(*)) from (select * exclude (list, nested, named) from %s)",
			"select count(*) from %s where real > 100", "select count(*) from %s where hash = 'zz'",
		} {
			got := must(db.Rows(t.Context(), fmt.Sprintf(query, duck.Parquet(twin))))
			want := must(db.Rows(t.Context(), fmt.Sprintf(query, "(from "+duck.Parquet(source)+" where i % 3 > 0 limit 7000)")))
			wantRows(t, got, want)
		}
	}
}
