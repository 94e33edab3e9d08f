package rig

import (
	"io"
	"net/http"
	"testing"

	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/testenv"
)

// Server is one `serve`. An unexpected error ends the test.
type Server struct {
	*mountproc.Server
	t *testing.T
}

// Product is the program under test.
func (s *Suite) Product() *testenv.Product { return &s.product }

// Serve starts a server on any source.
func (s *Suite) Serve(t *testing.T, options mountproc.Options) *Server {
	t.Helper()
	return &Server{s.product.Serve(t, options), t}
}

// Run gives a subcommand's output.
func (s *Server) Run(args ...string) string {
	s.t.Helper()
	out, err := s.Server.Run(s.t.Context(), args...)
	Check(s.t, err)
	return out
}

// Status runs status.
func (s *Server) Status() report.Status {
	s.t.Helper()
	status, err := s.Server.Status(s.t.Context())
	Check(s.t, err)
	return status
}

// Answer is a whole response.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// AnswerOf reads a response to its end.
func AnswerOf(t *testing.T, response *http.Response, err error) Answer {
	t.Helper()
	Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Check(t, err)
	return Answer{response.StatusCode, response.Header, string(body)}
}

// Ask sends a signed request. header holds names and values in turn.
func (s *Server) Ask(method, key string, header ...string) Answer {
	s.t.Helper()
	response, err := s.Request(s.t.Context(), method, key, header...)
	return AnswerOf(s.t, response, err)
}

// ServerAt can only send requests, to a process that the test has started itself.
func ServerAt(t *testing.T, at mountproc.Endpoint) *Server {
	return &Server{&mountproc.Server{Endpoint: at}, t}
}
