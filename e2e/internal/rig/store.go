package rig

import (
	"bytes"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/colcache/colcache/internal/bucket/fakes3"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/testenv"
)

const (
	sourceBucket = "lake"
	cacheBucket  = "persistent"
	cachePrefix  = "shared/"

	// S3Cache is the value for --s3-cache.
	S3Cache = "s3://" + cacheBucket + "/shared"
)

// Store is an S3 server with a bucket of sources and another for the S3 cache.
// It records what nodes read, and not what the test itself does.
type Store struct {
	*proxy
	t      *testing.T
	url    string
	env    []string
	client *s3.Client
}

// Mock starts the embedded server.
func Mock(t *testing.T) *Store {
	t.Helper()
	server, err := fakes3.Start(fakes3.Options{})
	Check(t, err)
	t.Cleanup(server.Close)
	return newStore(t, server.URL(), "any", "any")
}

// MinIO starts a real server.
func MinIO(t *testing.T) *Store {
	t.Helper()
	endpoint, accessKey, secretKey := testenv.MinIO(t)
	return newStore(t, endpoint, accessKey, secretKey)
}

func newStore(t *testing.T, endpoint, accessKey, secretKey string) *Store {
	t.Helper()
	target, err := url.Parse(endpoint)
	Check(t, err)
	s := &Store{proxy: newProxy(target), t: t, env: []string{
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_SESSION_TOKEN=", "AWS_REGION=us-east-1",
		"AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}}
	front := httptest.NewServer(s.proxy)
	t.Cleanup(front.Close)
	s.url = front.URL

	s.client = s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1",
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})
	for _, bucket := range []string{sourceBucket, cacheBucket} {
		_, err := s.client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket})
		Check(t, err)
	}
	return s
}

// Options is the command line that mounts the sources.
func (s *Store) Options(flags ...string) mountproc.Options {
	return mountproc.Options{
		Source: "s3://" + sourceBucket,
		Flags:  append([]string{"--endpoint-url", s.url, "--force-path-style"}, flags...),
		Env:    slices.Clone(s.env),
	}
}

// Put writes a source. It may be called from an Interceptor.
func (s *Store) Put(key string, data []byte) { s.put(sourceBucket, key, data) }

// Remove deletes a source.
func (s *Store) Remove(key string) {
	if _, err := s.client.DeleteObject(s.t.Context(), &s3.DeleteObjectInput{Bucket: new(sourceBucket), Key: &key}); err != nil {
		s.t.Errorf("removing %s: %v", key, err)
	}
}

// PutInCache writes a file into the S3 cache.
func (s *Store) PutInCache(name string, data []byte) { s.put(cacheBucket, cachePrefix+name, data) }

func (s *Store) put(bucket, key string, data []byte) {
	if _, err := s.client.PutObject(s.t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(data)}); err != nil {
		s.t.Errorf("writing %s: %v", key, err)
	}
}

// CacheFiles lists the S3 cache. It may be called from an Interceptor.
func (s *Store) CacheFiles() Files {
	files := Files{}
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: new(cacheBucket), Prefix: new(cachePrefix)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(s.t.Context())
		if err != nil {
			s.t.Errorf("listing the S3 cache: %v", err)
			break
		}
		for _, object := range page.Contents {
			files[strings.TrimPrefix(*object.Key, cachePrefix)] = *object.Size
		}
	}
	return files
}

func (s *Store) sourceReads() Files { return s.readBelow("/" + sourceBucket + "/") }

// CacheReads is the bytes that came from each file of the S3 cache since the last Reset.
func (s *Store) CacheReads() Files { return s.readBelow("/" + cacheBucket + "/" + cachePrefix) }

// SourceBytesRead counts since the last Reset, as do the methods below.
func (s *Store) SourceBytesRead() int64 { return s.sourceReads().Bytes() }

// CacheBytesRead counts all that came from the S3 cache, manifests and table records included.
func (s *Store) CacheBytesRead() int64 { return s.CacheReads().Bytes() }

// WantNoSourceReads expects no GET of any source.
func (s *Store) WantNoSourceReads() {
	s.t.Helper()
	if reads := s.sourceReads(); len(reads) > 0 {
		s.t.Errorf("sources were read: %v", reads)
	}
}

// WantDownloadedOnce expects sources of this total size to have been read once, and sampled.
func (s *Store) WantDownloadedOnce(size int) {
	s.t.Helper()
	if got := s.SourceBytesRead(); got < int64(size) || got > int64(size)*5/4 {
		s.t.Errorf("read %d bytes of sources that hold %d", got, size)
	}
}

// WantColumnsFetched expects exactly these columns, in rising order, to have come from the S3 cache.
func (s *Store) WantColumnsFetched(want ...int) {
	s.t.Helper()
	var got []int
	for name := range s.CacheReads().Columns() {
		column, _ := cacheColumn(name)
		got = append(got, column)
	}
	slices.Sort(got)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		s.t.Errorf("columns %v came from the S3 cache, want %v", got, want)
	}
}
