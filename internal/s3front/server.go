// Package s3front shows a view as a read-only S3 bucket. It turns requests into
// view calls and errors into S3's, and holds no cache logic.
package s3front

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/view"
)

// The limits that docs/endpoint.md states.
const (
	maxHeaderBytes = 32 << 10
	maxKeyBytes    = 4096
	maxConnections = 4096
	maxListings    = 512
	writeBytes     = 1 << 20
	requestTimeout = 10 * time.Second
	writeTimeout   = time.Minute
	idleTimeout    = time.Minute
	drainTime      = 2 * time.Second
)

// View is the tree that the bucket shows.
type View interface {
	Lookup(ctx context.Context, path string) (view.Node, error)
	List(ctx context.Context, dir, after string) (view.Page, error)
	Open(ctx context.Context, node view.Node, visit *view.Visit) (view.File, error)
	NoteFailure(path string, err error)
}

// Options configure an endpoint.
type Options struct {
	Bucket string
	Keys   Keys
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Snapshots is the directory below which a directory's files hold the right rows only as one set.
	Snapshots string
	Log       *slog.Logger
}

// Server is a running endpoint.
type Server struct {
	Options
	view    View
	http    *http.Server
	address net.Addr
	started time.Time

	buffers  buffers
	listings *semaphore.Weighted
	clients  *clients
	cursors  *weighted.Cache[string, *cursor] // by continuation token

	requests, failures, sent atomic.Int64
}

// Serve answers on listener until Close.
func Serve(listener net.Listener, tree View, options Options) *Server {
	s := &Server{
		Options: options, view: tree, address: listener.Addr(), started: time.Now(),
		buffers: newBuffers(), listings: semaphore.NewWeighted(maxListings), clients: newClients(),
		cursors: weighted.New[string](heldEntries, (*cursor).weight),
	}
	s.http = &http.Server{
		Handler: http.HandlerFunc(s.handle), MaxHeaderBytes: maxHeaderBytes, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
		ConnContext: s.clients.connected, ConnState: s.clients.changed,
		ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
	}
	if listener = netutil.LimitListener(listener, maxConnections); options.TLS != nil {
		listener = tls.NewListener(listener, options.TLS)
	}
	go func() { _ = s.http.Serve(listener) }()
	return s
}

// Close lets the requests in progress end, for a short while.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
}

// Status is where the endpoint is, and its counters since the start.
func (s *Server) Status() *report.Endpoint {
	scheme := "http://"
	if s.TLS != nil {
		scheme = "https://"
	}
	return &report.Endpoint{
		URL: scheme + s.address.String(), Bucket: s.Bucket,
		Requests: s.requests.Load(), Failures: s.failures.Load(), BytesSent: s.sent.Load(),
	}
}

// exchange is one request and its answer.
type exchange struct {
	*Server
	w      http.ResponseWriter
	r      *http.Request
	client *client
	// begun is the status that was sent before the outcome was known, or 0.
	begun int
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	x := &exchange{Server: s, w: w, r: r}
	x.allowWriting()
	if err := x.route(); err != nil {
		x.fail(err)
	}
}

func (x *exchange) route() error {
	r := x.r
	if r.ContentLength != 0 {
		x.w.Header().Set("Connection", "close") // in place of reading the body
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return errReadOnly
	}
	if err := x.Keys.verify(r, time.Now()); err != nil {
		return err
	}
	x.client = x.clients.of(r)
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	query := r.URL.Query()
	switch {
	case bucket == "" && key == "":
		return x.listBuckets()
	case bucket != x.Bucket:
		return &s3Error{http.StatusNotFound, "NoSuchBucket", "the only bucket here is " + x.Bucket + ", and its name goes in the URL's path"}
	case len(key)+len(query.Get("prefix")) > maxKeyBytes:
		return &s3Error{http.StatusBadRequest, "KeyTooLongError", "the key is too long"}
	}
	for name := range query {
		if !understood(name) {
			return &s3Error{http.StatusNotImplemented, "NotImplemented", "this endpoint does not implement ?" + name}
		}
	}
	switch {
	case key != "":
		return x.object(key)
	case r.Method == http.MethodHead:
		return nil
	case query.Has("location"):
		return x.sendXML(locationResult{})
	}
	return x.listObjects(query)
}

// understood is false of a parameter that asks for something other than a file's bytes or a listing, such as acl.
func understood(parameter string) bool {
	switch parameter {
	case "list-type", "prefix", "delimiter", "max-keys", "continuation-token", "start-after", "marker", "encoding-type", "fetch-owner", "location":
		return true
	}
	return strings.HasPrefix(strings.ToLower(parameter), "x-") || strings.HasPrefix(parameter, "response-")
}

// allowWriting gives the client a while to take what is written next.
func (x *exchange) allowWriting() {
	// It fails only on a closed connection, as the write then does.
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(writeTimeout))
}

func (x *exchange) write(data []byte) error {
	for part := range slices.Chunk(data, writeBytes) {
		x.allowWriting()
		n, err := x.w.Write(part)
		if x.sent.Add(int64(n)); err != nil {
			return errors.Join(context.Canceled, err)
		}
	}
	return nil
}
