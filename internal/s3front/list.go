package s3front

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/colcache/colcache/internal/view"
)

const (
	maxKeys    = 1000
	listedTime = "2006-01-02T15:04:05.000Z"
	// cursorLife is how long a listing is held for its next page.
	cursorLife = 30 * time.Second
	// markerToken joins a key and a continuation token, for the first version of the call. No key holds it.
	markerToken = "//token/"
)

var errChanged = errors.New("the table changed between two pages of its listing; run the query again")

type listResult struct {
	XMLName               xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ ListBucketResult"`
	Name                  string
	Prefix                xmlText
	Delimiter             string `xml:",omitempty"`
	EncodingType          string `xml:",omitempty"`
	StartAfter            *xmlText
	Marker                *xmlText
	NextMarker            *xmlText
	ContinuationToken     string `xml:",omitempty"`
	NextContinuationToken string `xml:",omitempty"`
	KeyCount              int
	MaxKeys               int
	IsTruncated           bool
	Contents              []listedFile
	CommonPrefixes        []listedDir
}

type listedFile struct {
	Key          xmlText
	LastModified string `xml:",omitempty"`
	ETag         *xmlText
	Size         int64
	StorageClass string
}

type listedDir struct{ Prefix xmlText }

type locationResult struct {
	XMLName xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ LocationConstraint"`
}

type bucketsResult struct {
	XMLName xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ ListAllMyBucketsResult"`
	Owner   string   `xml:"Owner>ID"`
	Name    string   `xml:"Buckets>Bucket>Name"`
	Created string   `xml:"Buckets>Bucket>CreationDate"`
}

func (listResult) isResult()     {}
func (locationResult) isResult() {}
func (bucketsResult) isResult()  {}

func (x *exchange) listBuckets() error {
	return x.sendXML(bucketsResult{Owner: "colcache", Name: x.Bucket, Created: x.started.UTC().Format(listedTime)})
}

// listQuery is a request for one page, in either version of the call.
type listQuery struct {
	selection
	limit       int
	v2, encoded bool
	// after is the last key that the client has.
	after string
	// token is the client's, and seen what it says of the earlier pages.
	token, seen string
}

func listQueryOf(query url.Values) (q listQuery, err error) {
	q = listQuery{
		selection: selection{prefix: query.Get("prefix"), recursive: query.Get("delimiter") == ""},
		v2:        query.Get("list-type") == "2", encoded: query.Get("encoding-type") == "url",
		after: cmp.Or(query.Get("start-after"), query.Get("marker")), token: query.Get("continuation-token"),
	}
	if !q.recursive && query.Get("delimiter") != "/" {
		return q, &s3Error{http.StatusNotImplemented, "NotImplemented", "the only delimiter is /"}
	}
	if q.limit, err = strconv.Atoi(cmp.Or(query.Get("max-keys"), strconv.Itoa(maxKeys))); err != nil || q.limit < 0 {
		return q, invalidArgument("max-keys must be a number that is not negative")
	}
	if _, token, ok := strings.Cut(query.Get("marker"), markerToken); ok {
		q.token = token
	}
	if q.limit = min(q.limit, maxKeys); q.token == "" {
		return q, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(q.token)
	parts := strings.SplitN(string(text), " ", 3)
	if err != nil || len(parts) != 3 {
		return q, invalidArgument("the continuation token is not one of this endpoint's")
	}
	q.seen, q.after = parts[1], parts[2]
	return q, nil
}

// tokenOf is enough for any server to go on. The random part finds the cursor on this one.
func tokenOf(seen, after string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(rand.Text() + " " + seen + " " + after))
}

func (q listQuery) spell(key string) *xmlText {
	if q.encoded {
		key = escapePath(key)
	}
	return new(textOf(key))
}

func (x *exchange) listObjects(query url.Values) error {
	q, err := listQueryOf(query)
	if err != nil {
		return err
	}
	page := listResult{Name: x.Bucket, Prefix: *q.spell(q.prefix), Delimiter: query.Get("delimiter"), MaxKeys: q.limit}
	if q.encoded {
		page.EncodingType = "url"
	}
	if !q.v2 {
		page.Marker = q.spell(query.Get("marker"))
	} else if page.ContinuationToken = q.token; query.Has("start-after") {
		page.StartAfter = q.spell(query.Get("start-after"))
	}
	// A retry would be no quicker, since listings are soon out of date. So a slow one begins as a success.
	x.keepAlive(http.StatusOK, func() { err = x.fill(&page, q) })
	if err != nil {
		return err
	}
	return x.sendXML(page)
}

func (x *exchange) fill(page *listResult, q listQuery) error {
	if err := x.listings.Acquire(x.r.Context(), 1); err != nil {
		return err
	}
	defer x.listings.Release(1)
	defer x.client.answered()
	c, err := x.cursorFor(q)
	if err != nil {
		return err
	}
	for last := ""; q.limit > 0; c.advance() {
		node, ok, err := c.peek(x.r.Context())
		if err != nil || !ok {
			return err
		}
		if page.KeyCount == q.limit {
			x.truncate(page, q, c, last)
			break
		}
		if last = keyOf(node); !q.encoded && !utf8.ValidString(last) {
			return invalidArgument(fmt.Sprintf("the key %q is not UTF-8, so it can only be listed with encoding-type=url", last))
		}
		if page.KeyCount++; node.Dir {
			page.CommonPrefixes = append(page.CommonPrefixes, listedDir{*q.spell(last)})
		} else {
			page.Contents = append(page.Contents, x.listed(node, q))
		}
	}
	return nil
}

func (x *exchange) listed(node view.Node, q listQuery) listedFile {
	file := listedFile{Key: *q.spell(node.Path), Size: node.Size, StorageClass: "STANDARD"}
	// Without a version, DuckDB asks about each file that its query reads.
	if _, typed := node.Content.(view.Typed); !typed || !x.client.duckDB {
		file.ETag, file.LastModified = new(textOf(etagOf(node))), modified(node).Format(listedTime)
	}
	return file
}

func (x *exchange) truncate(page *listResult, q listQuery, c *cursor, last string) {
	page.IsTruncated = true
	token := tokenOf(c.seen(), last)
	switch {
	case q.v2:
		page.NextContinuationToken = token
	case view.Below(last, x.Snapshots):
		page.NextMarker = q.spell(last + markerToken + token)
	default:
		page.NextMarker = q.spell(last)
		return
	}
	x.cursors.Add(token, c.detached())
	time.AfterFunc(cursorLife, func() { x.cursors.Remove(token) })
}

// cursorFor goes on in the listings that the last page came from. Where another server has those,
// it lists again, and makes sure that the earlier pages would still be the same.
func (x *exchange) cursorFor(q listQuery) (*cursor, error) {
	if held, ok := x.cursors.Get(q.token); ok && held.selection == q.selection {
		x.cursors.Remove(q.token)
		return held.detached(), nil
	}
	c := &cursor{selection: q.selection, view: x.view, snapshots: x.Snapshots}
	if q.token == "" {
		if x.client.duckDB {
			x.client.awaitCloses(q.selection)
		}
		x.client.listing(q.selection)
	}
	if err := c.seek(x.r.Context(), q.after); err != nil {
		return nil, err
	}
	if q.token != "" && c.seen() != q.seen {
		return nil, refused(errChanged)
	}
	return c, nil
}
