// Package fakeglue stands in for Glue's read calls. It gives short pages, and throttles when asked to.
package fakeglue

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Database is the only one.
const Database = "default"

// Column is Glue's.
type Column struct{ Name, Type string }

// SerDe is Glue's SerDeInfo.
type SerDe struct {
	SerializationLibrary string
	Parameters           map[string]string
}

// Storage is Glue's StorageDescriptor.
type Storage struct {
	Columns                             []Column
	Location, InputFormat, OutputFormat string
	SerdeInfo                           SerDe
	NumberOfBuckets                     int
	BucketColumns                       []string
}

// Table is Glue's, with its partitions.
type Table struct {
	Name, TableType   string
	StorageDescriptor Storage
	PartitionKeys     []Column
	Parameters        map[string]string
	Partitions        []Partition `json:"-"`
	// Denied keeps its partitions from everyone.
	Denied bool `json:"-"`
}

// Partition is Glue's.
type Partition struct {
	Values            []string
	StorageDescriptor Storage
}

// Text is the storage of comma-separated text, with columns written as "name type".
func Text(location string, columns ...string) Storage {
	s := Storage{
		Location: location, InputFormat: "org.apache.hadoop.mapred.TextInputFormat", OutputFormat: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
		SerdeInfo: SerDe{"org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", map[string]string{"field.delim": ","}},
	}
	for _, column := range columns {
		name, kind, _ := strings.Cut(column, " ")
		s.Columns = append(s.Columns, Column{name, kind})
	}
	return s
}

// Server is safe for concurrent use.
type Server struct {
	*httptest.Server
	mu        sync.Mutex // guards the fields below
	tables    map[string]Table
	throttled int
	down      bool
}

// Start serves until the test ends.
func Start(t testing.TB, tables ...Table) *Server {
	s := &Server{tables: map[string]Table{}}
	for _, table := range tables {
		s.Put(table)
	}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

// Env points a program at the server.
func (s *Server) Env() []string { return Env(s.URL) }

// Env points a program at any stand-in for Glue.
func Env(url string) []string {
	return []string{"AWS_ENDPOINT_URL_GLUE=" + url, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true"}
}

func (s *Server) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Put makes or replaces a table.
func (s *Server) Put(table Table) { s.locked(func() { s.tables[table.Name] = table }) }

// Drop removes one.
func (s *Server) Drop(name string) { s.locked(func() { delete(s.tables, name) }) }

// Throttle turns away so many requests.
func (s *Server) Throttle(requests int) { s.locked(func() { s.throttled = requests }) }

// SetDown makes every request fail.
func (s *Server) SetDown(down bool) { s.locked(func() { s.down = down }) }

// Silence keeps every request waiting.
func (s *Server) Silence() (end func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

type request struct {
	Name, TableName, NextToken string
	PartitionValues            []string
	PartitionsToGet            []struct{ Values []string }
}

type reply map[string]any

// paged gives a third of the items at a time.
func paged[T any](key string, items []T, token string) reply {
	from, _ := strconv.Atoi(token)
	to := min(len(items), from+len(items)/3+1)
	if to == len(items) {
		return reply{key: items[min(from, to):]}
	}
	return reply{key: items[from:to], "NextToken": strconv.Itoa(to)}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in request
	_ = json.NewDecoder(r.Body).Decode(&in) // an empty request asks for nothing that exists
	var out reply
	s.locked(func() { out = s.answer(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."), in) })
	if w.Header().Set("Content-Type", "application/x-amz-json-1.1"); out["__type"] != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(out)
}

func (s *Server) answer(call string, in request) reply {
	fault := func(kind string) reply { return reply{"__type": kind, "Message": kind} }
	table, exists := s.tables[in.Name+in.TableName]
	switch {
	case s.down:
		return fault("AccessDeniedException")
	case s.throttled > 0:
		s.throttled--
		return fault("ThrottlingException")
	case call == "GetDatabases":
		return reply{"DatabaseList": []reply{{"Name": Database}}}
	case call == "GetDatabase" && in.Name == Database:
		return reply{"Database": reply{"Name": Database}}
	case call == "GetTables":
		return paged("TableList", slices.SortedFunc(maps.Values(s.tables), func(a, b Table) int { return strings.Compare(a.Name, b.Name) }), in.NextToken)
	case !exists:
	case call == "GetTable":
		return reply{"Table": table}
	case table.Denied:
		return fault("AccessDeniedException")
	case call == "GetPartitions":
		return paged("Partitions", table.Partitions, in.NextToken)
	case call == "BatchGetPartition":
		half, wanted := (len(in.PartitionsToGet)+1)/2, map[string]bool{}
		for _, key := range in.PartitionsToGet[:half] {
			wanted[strings.Join(key.Values, "\x00")] = true
		}
		found := slices.DeleteFunc(slices.Clone(table.Partitions), func(p Partition) bool { return !wanted[strings.Join(p.Values, "\x00")] })
		return reply{"Partitions": found, "UnprocessedKeys": in.PartitionsToGet[half:]}
	}
	return fault("EntityNotFoundException")
}
