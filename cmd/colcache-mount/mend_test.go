package main

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"golang.org/x/text/encoding/unicode"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/testkit/packed"
	"github.com/colcache/colcache/internal/twin"
	"github.com/colcache/colcache/internal/view"
	"github.com/colcache/colcache/internal/view/laketree"
	"github.com/colcache/colcache/internal/view/twintree"
)

// flow counts the bytes that a view reads of its sources, and can hold back those past an offset.
type flow struct {
	objstore.Store
	bytes    atomic.Int64
	heldFrom int64
	held     chan struct{} // nil when nothing is held back
	waiting  atomic.Int64
}

func (f *flow) wrap(store objstore.Store) objstore.Store {
	if f == nil {
		return store
	}
	f.Store = store
	return f
}

func (f *flow) Get(ctx context.Context, key string, span objstore.Range) (io.ReadCloser, error) {
	body, err := f.Store.Get(ctx, key, span)
	return &flowBody{body, ctx, f, span.Offset}, err
}

type flowBody struct {
	io.ReadCloser
	ctx  context.Context
	flow *flow
	at   int64
}

func (b *flowBody) Read(p []byte) (int, error) {
	if b.flow.held != nil && b.at >= b.flow.heldFrom {
		b.flow.waiting.Add(1)
		select {
		case <-b.flow.held:
		case <-b.ctx.Done():
			return 0, b.ctx.Err()
		}
	}
	n, err := b.ReadCloser.Read(p[:min(len(p), 32<<10)])
	b.at += int64(n)
	b.flow.bytes.Add(int64(n))
	return n, err
}

func randomRows() []byte {
	random, text := rand.New(rand.NewPCG(1, 2)), []byte("id,label\n")
	for i := range 50_000 {
		text = fmt.Appendf(text, "%d,w%x%x\n", i, random.Uint64(), random.Uint64())
	}
	return text
}

// zipped has no restart points.
func zipped(text []byte) []byte {
	return packed.Zip(string(text), zip.FileHeader{Name: "a.csv", Method: zip.Deflate})
}

// widenedDelta is a table of three row groups that have to be encoded, since its file holds narrower integers.
func widenedDelta() map[string][]byte {
	values := array.NewInt32Builder(memory.DefaultAllocator)
	for i := range 500_000 {
		values.Append(int32(i))
	}
	column := values.NewArray()
	columns := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int32, Nullable: true}}, nil)
	var file bytes.Buffer
	writer := must(pqarrow.NewFileWriter(columns, &file, nil, pqarrow.DefaultWriterProps()))
	must(0, errors.Join(writer.Write(array.NewRecordBatch(columns, []arrow.Array{column}, int64(column.Len()))), writer.Close()))
	log := fmt.Sprintf(`{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"t","format":{"provider":"parquet"},"partitionColumns":[],"schemaString":%q}}
{"add":{"path":"a.parquet","partitionValues":{},"size":%d,"modificationTime":1,"dataChange":true}}
`, `{"type":"struct","fields":[{"name":"n","type":"long","nullable":true,"metadata":{}}]}`, file.Len())
	return map[string][]byte{"t/a.parquet": file.Bytes(), "t/_delta_log/00000000000000000000.json": []byte(log)}
}

func sourcesOf(t *testing.T, files map[string][]byte) string {
	dir := t.TempDir()
	for name, data := range files {
		must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(0, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

// onlyTwin opens the one twin in dir.
func onlyTwin(t *testing.T, v *cache, dir string) *twin.File {
	return must(must(v.List(t.Context(), dir, "")).At(0).Content.Open(t.Context(), view.Reader{Visit: new(view.Visit)})).(*twin.File)
}

func readChunk(ctx context.Context, file *twin.File, group, column int) ([]byte, error) {
	data := make([]byte, file.Manifest.Groups[group].Chunks[column].Size)
	return data, file.Chunks(ctx)(group, column, data, 0)
}

// zeroColumns damages every chunk in a tier.
func zeroColumns(t *testing.T, tier string) {
	names := must(filepath.Glob(tier + "/*/entries/*/*/c*"))
	if len(names) == 0 {
		t.Fatal("no column file to damage")
	}
	for _, name := range names {
		// In place: an upload that is still queued would replace a file of another size.
		file := must(os.OpenFile(name, os.O_WRONLY, 0))
		must(file.Write(make([]byte, must(file.Stat()).Size())))
		must(0, file.Close())
	}
}

func readEveryChunk(t *testing.T, e *twin.File) {
	for column := range e.Manifest.Columns() {
		for group := range e.Manifest.Groups {
			if !e.Manifest.Holds(group, column, must(readChunk(t.Context(), e, group, column))) {
				t.Fatalf("chunk %d of column %d is wrong", group, column)
			}
		}
	}
}

func TestOnePassMendsEveryDamagedChunk(t *testing.T) {
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(randomRows()))
	for name, c := range map[string]struct {
		files map[string][]byte
		dir   string
	}{
		"zip":    {map[string][]byte{"t/a.csv.zip": zipped(randomRows())}, twintree.Root + "/t"},
		"UTF-16": {map[string][]byte{"t/a.csv": utf16}, twintree.Root + "/t"},
		"lake":   {widenedDelta(), laketree.Root + "/t/current"},
	} {
		for _, tier := range []string{"local", "shared"} {
			t.Run(name+", "+tier, func(t *testing.T) {
				s := setup{sources: sourcesOf(t, c.files), disk: t.TempDir(), cacheSize: 1 << 30, workers: 2}
				damaged := s.disk
				if tier == "shared" {
					s.shared = t.TempDir()
					damaged = s.shared
				}
				// visit reads all as a new node, and gives the number of row groups that it made.
				visit := func() (rebuilt, groups int) {
					if tier == "shared" {
						s.disk = t.TempDir()
					}
					v := s.start(t)
					defer v.close()
					e := onlyTwin(t, v, c.dir)
					if len(e.Manifest.Groups) < 3 {
						t.Fatalf("only %d row groups", len(e.Manifest.Groups))
					}
					readEveryChunk(t, e)
					must(0, v.Warm(t.Context(), []string{c.dir}, func(report.Progress) {}))
					return int(v.Status().Conversions.GroupsRebuilt), len(e.Manifest.Groups)
				}
				visit()
				zeroColumns(t, damaged)
				if rebuilt, groups := visit(); rebuilt != groups {
					t.Errorf("%d row groups were made to mend %d", rebuilt, groups)
				}
				if rebuilt, _ := visit(); rebuilt != 0 {
					t.Errorf("the next node had to make %d row groups", rebuilt)
				}
			})
		}
	}
}

func TestAReaderGoesOnOnceItsGroupIsMended(t *testing.T) {
	data := zipped(randomRows())
	for _, tier := range []string{"local", "shared"} {
		t.Run(tier, func(t *testing.T) {
			s := setup{sources: sourcesOf(t, map[string][]byte{"t/a.csv.zip": data}), disk: t.TempDir(), cacheSize: 1 << 30, workers: 2}
			if tier == "shared" {
				s.shared = t.TempDir()
			}
			first := s.start(t)
			must(0, first.Warm(t.Context(), []string{twintree.Root + "/t"}, func(report.Progress) {}))
			first.close()
			if tier == "shared" {
				zeroColumns(t, s.shared)
				s.disk = t.TempDir()
			} else {
				zeroColumns(t, s.disk)
				must(0, os.RemoveAll(s.disk+"/colcache-v1/blocks"))
			}

			s.flow = &flow{heldFrom: int64(len(data)) * 3 / 4, held: make(chan struct{})}
			v := s.start(t)
			e := onlyTwin(t, v, twintree.Root+"/t")
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if _, err := readChunk(ctx, e, 1, 0); err != nil {
				t.Fatalf("with the end of the source held back: %v", err)
			}
			close(s.flow.held)
			readEveryChunk(t, e)
			if got := s.flow.bytes.Load(); got != int64(len(data)) {
				t.Errorf("%d bytes were read of a source of %d", got, len(data))
			}
		})
	}
}

func TestAReaderInOrderCostsOnePassWhenNothingCanBeKept(t *testing.T) {
	s := setup{sources: sourcesOf(t, map[string][]byte{"t/a.csv.zip": zipped(randomRows())}), disk: t.TempDir(), cacheSize: 1, workers: 2}
	v := s.start(t)
	e := onlyTwin(t, v, twintree.Root+"/t")
	for group := range e.Manifest.Groups {
		must(readChunk(t.Context(), e, group, 1))
	}
	if got := v.Status().Conversions.GroupsRebuilt; got >= 2*int64(len(e.Manifest.Groups)) {
		t.Errorf("%d row groups were made to read %d", got, len(e.Manifest.Groups))
	}
}

var viewWork = regexp.MustCompile(`colcache/(columnizer|internal/[\w/]*(colstore|table|lake\w*|view|tree))\.`)

func TestCloseLeavesNoWorkRunning(t *testing.T) {
	files := widenedDelta()
	for _, name := range []string{"large/a.csv", "unsampled/a.csv"} {
		files[name] = randomRows()
	}
	files["small/a.csv"] = randomRows()[:300_000]
	s := setup{sources: sourcesOf(t, files), disk: t.TempDir(), shared: t.TempDir(), cacheSize: 1 << 30, minFile: 400_000, workers: 2}
	first := s.start(t)
	var nodes []view.Node
	for _, dir := range []string{twintree.Root + "/large", twintree.Root + "/small", laketree.Root + "/t/current"} {
		nodes = append(nodes, must(first.List(t.Context(), dir, "")).At(0))
	}
	first.close()

	s.disk, s.flow = t.TempDir(), &flow{heldFrom: 100_000, held: make(chan struct{})}
	v := s.start(t)
	// Each caller starts a load, and leaves it.
	abandon := func(call func(context.Context)) {
		ctx, cancel := context.WithCancel(t.Context())
		before, left := s.flow.waiting.Load(), make(chan struct{})
		go func() { defer close(left); call(ctx) }()
		eventually(t, "a load to wait for its source", func() bool { return s.flow.waiting.Load() > before })
		cancel()
		<-left
	}
	for _, node := range nodes {
		abandon(func(ctx context.Context) { _, _ = v.Open(ctx, must(v.Lookup(ctx, node.Path)), new(view.Visit)) })
	}
	abandon(func(ctx context.Context) { _, _ = v.List(ctx, twintree.Root+"/unsampled", "") })

	v.close()
	stacks := make([]byte, 1<<22)
	for stack := range bytes.SplitSeq(stacks[:runtime.Stack(stacks, true)], []byte("\n\n")) {
		// A goroutine that has only its return left still names who started it.
		if running, _, _ := bytes.Cut(stack, []byte("created by")); viewWork.Match(running) {
			t.Errorf("after Close:\n%s", stack)
		}
	}
}
