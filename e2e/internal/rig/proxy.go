package rig

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
)

// Interceptor sees a request before the store does, and reports whether it answered it.
type Interceptor func(http.ResponseWriter, *http.Request) bool

// proxy stands between the nodes and any store, so that a real server's traffic
// is counted and disturbed in the same way as the mock's.
type proxy struct {
	forward *httputil.ReverseProxy

	mu        sync.Mutex // guards the fields below
	intercept Interceptor
	read      Files // bytes sent for each path that was asked for with GET
}

func newProxy(target *url.URL) *proxy {
	return &proxy{read: Files{}, forward: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host // the signature covers it
		},
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // nodes drop requests as they stop
	}}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	intercept := p.intercept
	p.mu.Unlock()
	if intercept != nil && intercept(w, r) {
		return
	}
	if r.Method == http.MethodGet && !r.URL.Query().Has("list-type") {
		w = countingWriter{w, p, r.URL.Path}
	}
	p.forward.ServeHTTP(w, r)
}

// Intercept replaces the interceptor; nil removes it.
func (p *proxy) Intercept(intercept Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

// Reset forgets the traffic so far.
func (p *proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.read)
}

// readBelow is the traffic below a path, by the rest of each name.
func (p *proxy) readBelow(prefix string) Files {
	p.mu.Lock()
	defer p.mu.Unlock()
	below := Files{}
	for name, bytes := range p.read.Under(prefix) {
		below[name[len(prefix):]] = bytes
	}
	return below
}

type countingWriter struct {
	http.ResponseWriter
	proxy *proxy
	path  string
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.proxy.mu.Lock()
	w.proxy.read[w.path] += int64(len(data))
	w.proxy.mu.Unlock()
	return w.ResponseWriter.Write(data)
}

// S3Error answers as S3 does when it refuses a request.
func S3Error(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
}
