package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/internal/bucket/fakes3"
	"github.com/colcache/colcache/internal/bucket/objstore"
)

const (
	embeddedBucket  = "bench"
	sourcesDir      = "sources"
	cachesDir       = "caches"
	parallelUploads = 16
)

// store is a prefix of this run's own, in the embedded S3 or the user's.
type store struct {
	url         string
	description string
	config      objstore.Config
	objects     objstore.Store
	embedded    *fakes3.Server // nil for the user's
	minio       *minio         // nil unless it holds the embedded one's objects
	latency     time.Duration
}

func openStore(ctx context.Context, o options, scratch string) (*store, error) {
	s := &store{
		url:         strings.TrimSuffix(o.Bucket, "/") + "/colcache-bench-" + rand.Text(),
		description: code(o.Bucket) + ", whose requests and bytes are not counted",
		config:      objstore.Config{Endpoint: o.EndpointURL, Region: o.Region, PathStyle: o.ForcePathStyle},
	}
	if o.Bucket == "" {
		if err := s.embed(o); err != nil {
			return nil, err
		}
	}
	var err error
	direct := s.config
	if o.Bucket == "" && o.Minio != "" {
		if s.minio, err = startMinIO(ctx, o.Minio, filepath.Join(scratch, "minio")); err != nil {
			return nil, err
		}
		s.embedded.Intercept(s.minio.proxy)
		s.description, direct.Endpoint = strings.Replace(s.description, "embedded", "MinIO behind a proxy", 1), s.minio.endpoint.String()
	}
	if s.objects, err = objstore.Open(ctx, s.url, direct); err != nil {
		return s, err
	}
	return s, objstore.Check(ctx, s.objects)
}

func (s *store) embed(o options) (err error) {
	if s.embedded, err = fakes3.Start(fakes3.Options{Latency: o.Latency, BytesPerSecond: int64(o.Bandwidth)}); err != nil {
		return err
	}
	s.embedded.CreateBucket(embeddedBucket)
	s.latency = o.Latency
	s.url, s.config = "s3://"+embeddedBucket, objstore.Config{Endpoint: s.embedded.URL(), Region: "us-east-1", PathStyle: true}
	s.description = fmt.Sprintf("embedded, on the same cores; %v to first byte, %s/s a connection", o.Latency, humanize.Bytes(uint64(o.Bandwidth)))
	// Mounts and peers inherit these, and so never see the user's credentials.
	for _, pair := range s.embedded.Env() {
		name, value, _ := strings.Cut(pair, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// close deletes what this run wrote, also after an interrupt.
func (s *store) close() error {
	if s.minio != nil {
		s.minio.stop()
	}
	if s.embedded != nil {
		s.embedded.Close()
		return nil
	}
	return s.remove(context.Background(), "")
}

func (s *store) remove(ctx context.Context, prefix string) error {
	var keys []string
	for page, err := range objstore.Walk(ctx, s.objects, objstore.ListQuery{Prefix: prefix, Recursive: true}) {
		if err != nil {
			return err
		}
		for _, object := range page.Objects {
			keys = append(keys, object.Key)
		}
	}
	return s.objects.Delete(ctx, keys)
}

// withSources uploads the tables' directories, and gives use the URL to mount. It
// deletes sources and caches afterwards, since the embedded S3 holds them in memory.
func (s *store) withSources(ctx context.Context, root string, tables []string, use func(url string) error) (err error) {
	uploads, uploadCtx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelUploads)
	for _, table := range tables {
		names, listErr := filesBelow(root, table)
		err = errors.Join(err, listErr)
		for _, name := range names {
			uploads.Go(func() error { return s.upload(uploadCtx, filepath.Join(root, name), path.Join(sourcesDir, name)) })
		}
	}
	if err = errors.Join(err, uploads.Wait()); err == nil {
		err = use(s.url + "/" + sourcesDir)
	}
	return errors.Join(err, s.remove(ctx, ""))
}

// withObjects is withSources for objects in memory.
func (s *store) withObjects(ctx context.Context, objects map[string][]byte, use func(url string) error) error {
	uploads, uploadCtx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelUploads)
	for key, data := range objects {
		uploads.Go(func() error { return s.put(uploadCtx, key, data) })
	}
	err := uploads.Wait()
	if err == nil {
		err = use(s.url + "/" + sourcesDir)
	}
	return errors.Join(err, s.remove(ctx, ""))
}

// put writes a source.
func (s *store) put(ctx context.Context, key string, data []byte) (err error) {
	if key = path.Join(sourcesDir, key); s.inMemory() {
		s.embedded.Put(embeddedBucket, key, data)
	} else {
		_, err = s.objects.Put(ctx, key, bytes.NewReader(data), int64(len(data)), objstore.PutOptions{})
	}
	return err
}

// filesBelow names the files in root/dir that engines read, relative to root.
func filesBelow(root, dir string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(root), dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case hidden(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case !hidden(entry.Name()) && !entry.IsDir():
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

func hidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

func (s *store) upload(ctx context.Context, name, key string) error {
	if s.inMemory() { // spares the wait for its slow network
		data, err := os.ReadFile(name)
		s.embedded.Put(embeddedBucket, key, data)
		return err
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		_, err = s.objects.Put(ctx, key, file, info.Size(), objstore.PutOptions{})
	}
	return err
}

// flags tells a mount how to reach the store.
func (s *store) flags(more ...string) []string {
	return append([]string{
		"--endpoint-url=" + s.config.Endpoint, "--region=" + s.config.Region, fmt.Sprint("--force-path-style=", s.config.PathStyle),
	}, more...)
}

// newCache is the URL of an empty S3 cache.
func (s *store) newCache() string { return s.url + "/" + cachesDir + "/" + rand.Text() }

// traffic is what the embedded S3 served.
type traffic struct {
	sourceBytes, cacheBytes int64
	requests                map[string]int64 // by kind
	roundTrips              int64
}

func fromSources(t traffic) int64 { return t.sourceBytes }

func fromCache(t traffic) int64 { return t.cacheBytes }

func allRequests(t traffic) (total int64) {
	for _, count := range t.requests {
		total += count
	}
	return total
}

func (s *store) counted() bool { return s.embedded != nil }

func (s *store) inMemory() bool { return s.embedded != nil && s.minio == nil }

func (s *store) resetTraffic() {
	if s.counted() {
		s.embedded.ResetRequests()
	}
}

func (s *store) traffic() (t traffic) {
	if !s.counted() {
		return t
	}
	log := s.embedded.Requests()
	t.requests, t.roundTrips = map[string]int64{}, int64(fakes3.RoundTrips(log, s.latency))
	for _, request := range log {
		t.requests[request.Op]++
		switch {
		case request.Op != "GET":
		case strings.HasPrefix(request.Key, sourcesDir+"/"):
			t.sourceBytes += request.Bytes
		default:
			t.cacheBytes += request.Bytes
		}
	}
	return t
}
