// Command bench measures colcache beside its alternatives, checks every answer,
// and writes Markdown, JSON and a chart. Run it from the repository: go run ./bench --help
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/colcache/colcache/bench/soak"
	"github.com/colcache/colcache/internal/admin/config"
)

const usualLatency = 25 * time.Millisecond

type options struct {
	Suites  []string      `arg:"" optional:"" name:"suite" enum:"${suites}" help:"Any of ${suites} (default: own with --data, else all the others)."`
	Scale   float64       `default:"1" help:"TPC-H scale factor, which sizes the other data too."`
	Runs    int           `default:"5" help:"Runs behind each median."`
	WorkDir string        `default:"${workDir}" type:"path" help:"Holds the local caches, and keeps generated data between runs."`
	Binary  string        `type:"existingfile" placeholder:"FILE" help:"The colcache-mount to measure (default: build this checkout)."`
	Out     string        `type:"path" placeholder:"NAME" help:"Also update these suites' results in NAME.md, NAME.json and NAME.svg."`
	Peers   []string      `default:"straight,rclone,rclone-streams,s3fs,geesefs" enum:"none,straight,rclone,rclone-streams,s3fs,geesefs" help:"Which peers to compare, of those installed, or none."`
	Files   int           `default:"2880" help:"Small files in the suites hourly, tenfold and arrivals. The tables of partition and delta grow with it."`
	Large   []config.Size `default:"1GB,3GB" help:"Sizes of the CSV file in the suite limit; workers takes the first. The embedded S3 needs twice that in memory."`

	Partitions int `default:"10000" help:"Partitions of the table that the suite catalog plans."`

	Data    string `group:"Your own data" placeholder:"DIR|s3://BUCKET/PREFIX" help:"Tables of CSV or JSON Lines, a directory each, for the suite own. It is only read."`
	Queries string `group:"Your own data" type:"existingfile" placeholder:"FILE" help:"DuckDB queries on those tables, with semicolons between them."`

	Latency   time.Duration `group:"Embedded S3" default:"${latency}" help:"Time to first byte."`
	Bandwidth config.Size   `group:"Embedded S3" default:"85MB" help:"Bytes a second on each connection."`
	Minio     string        `group:"Embedded S3" placeholder:"PROGRAM" help:"Keep the objects in a MinIO server of this run's own, behind the same delay and pace."`

	Bucket         string `group:"Your own S3" placeholder:"s3://BUCKET/PREFIX" help:"Upload to a new prefix below this one, and delete it afterwards."`
	EndpointURL    string `group:"Your own S3" placeholder:"URL" help:"Address of an S3-compatible store."`
	Region         string `group:"Your own S3" placeholder:"NAME" help:"The bucket's region."`
	ForcePathStyle bool   `group:"Your own S3" help:"Put the bucket in the URL's path."`

	Rclone  string `group:"Other programs" env:"COLCACHE_RCLONE" default:"rclone" help:"A peer, compared if it is installed."`
	S3fs    string `group:"Other programs" name:"s3fs" env:"COLCACHE_S3FS" default:"s3fs" help:"Likewise."`
	Geesefs string `group:"Other programs" env:"COLCACHE_GEESEFS" default:"geesefs" help:"Likewise, but its support is untested."`
	Python  string `group:"Other programs" env:"COLCACHE_PYTHON" default:"python3" help:"With polars for the suite convert, pyarrow for orc, pyspark for spark and wide, and duckdb with httpfs for endpoint and the peer straight."`

	Trino string `group:"Other programs" env:"COLCACHE_TRINO" placeholder:"DIR" help:"A conda environment with trino-server, for the suite catalog."`

	DuckDBExtensions string `group:"Other programs" name:"duckdb-extensions" env:"COLCACHE_DUCKDB_EXTENSIONS" placeholder:"DIR" help:"Where that DuckDB finds httpfs, which is never downloaded."`
}

func (o *options) Validate() error {
	switch {
	case o.Scale < 0.01 || o.Runs < 1 || o.Partitions < 1:
		return errors.New("--scale must be at least 0.01, and --runs and --partitions at least 1")
	case o.Files < filesPerDay || len(o.Large) == 0:
		return fmt.Errorf("--files must be at least %d, and --large name a size", filesPerDay)
	case o.Bucket == "" && o.EndpointURL != "":
		return errors.New("--endpoint-url needs --bucket")
	case o.Bucket != "" && !strings.HasPrefix(o.Bucket, "s3://"):
		return errors.New("--bucket must look like s3://bucket/prefix")
	case (o.Data == "") != (o.Queries == "") || o.Data == "" && o.wants(ownSuite):
		return errors.New("the suite own needs both --data and --queries")
	case strings.HasPrefix(o.Data, "s3://") && o.Bucket == "":
		return errors.New("--data in S3 needs --bucket, as a place for the S3 cache")
	}
	return nil
}

func (o *options) wants(suite string) bool {
	if len(o.Suites) == 0 {
		return (suite == ownSuite) == (o.Data != "")
	}
	return slices.Contains(o.Suites, suite)
}

type suite struct {
	name, title string
	run         func(context.Context, *harness, *section) error
}

func suites() []suite {
	return []suite{
		{"q6", "TPC-H Q6 from S3", benchQ6},
		{"tpch", "All 22 TPC-H queries", benchTPCH},
		{"convert", "Conversion of a local file, inference included", benchConvert},
		{"logs", "Conversion of local service logs", benchLogs},
		{"orc", "Conversion of a local ORC file", benchORC},
		{"memory", "Ten times the data, with 2 workers", benchMemory},
		{"wide", "3 of 100 columns on a fresh node", benchWide},
		{"columns", "All of 500 columns on a fresh node", benchEveryColumn},
		{"lookup", "Finding one id", benchLookUp},
		{"bytes", "Source bytes from S3", benchSourceBytes},
		{"small", "400 small CSV files in S3", benchSmallFiles},
		{"hourly", "Small gzipped files in hourly folders", benchHourly},
		{"tenfold", "Ten times the small files", benchTenfold},
		{"arrivals", "Files that arrive in a warm table", benchArrivals},
		{"partition", "One partition of many", benchPartition},
		{"delta", "Delta tables of many commits and of many files", benchDelta},
		{"limit", "The first rows of a large cold CSV file", benchLimit},
		{"workers", "Two workers on a large cold CSV file", benchWorkers},
		{"parquet", "2 of 16 columns of Parquet sources in S3", benchParquetSources},
		{"spark", "TPC-H Q6 in Spark", benchSpark},
		{"lake", "TPC-H Q6 on an Iceberg table with deletes", benchLake},
		{"endpoint", "TPC-H Q6 and many clients through the S3 endpoint", benchEndpoint},
		{"catalog", "Hive text tables through the metastore listener", benchCatalog},
		{ownSuite, "Your queries on your tables", benchOwn},
	}
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "soak" {
		soak.Main(os.Args[2:])
		return
	}
	var names []string
	for _, s := range suites() {
		names = append(names, s.name)
	}
	cacheDir, _ := os.UserCacheDir() // without one, the default is in the working directory
	var o options
	cli := kong.Parse(&o, kong.Name("bench"), kong.Description("Measures colcache, checks every answer, and prints Markdown. See also: bench soak --help"),
		kong.Vars{"latency": usualLatency.String(), "suites": strings.Join(names, ", "), "workDir": filepath.Join(cacheDir, "colcache-bench")})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	cli.FatalIfErrorf(err)
}

// run fails on a wrong answer. A suite that fails keeps its earlier results on the page.
func run(ctx context.Context, o options) (err error) {
	h, err := newHarness(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close()) }()
	under, variant := h.conditions(ctx), ""
	switch {
	case o.Bucket != "":
		variant = ", in a real bucket"
	case o.Minio != "":
		variant = ", in MinIO"
	case o.Latency != usualLatency:
		variant = fmt.Sprintf(", at %v to first byte", o.Latency)
	}
	fmt.Print(under.markdown())
	var failures error
	for _, s := range suites() {
		if !o.wants(s.name) || ctx.Err() != nil {
			continue
		}
		slog.Info("running", "suite", s.name)
		out := &section{}
		err := s.run(ctx, h, out)
		if err == nil {
			done := out.fill(result{Name: s.name, Variant: variant, Title: s.title, Conditions: under})
			if fmt.Print(done.markdown()); o.Out != "" {
				err = update(o.Out, done)
			}
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return errors.Join(failures, ctx.Err())
}
