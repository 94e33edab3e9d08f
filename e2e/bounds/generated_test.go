package bounds

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/colcache/colcache/e2e/internal/rig"
)

// generated is a table t of many sources with one content, which the store makes up when asked.
type generated struct {
	dirs, filesPerDir int
	content           []byte
}

const (
	dirFormat  = "t/day=%06d/"
	fileFormat = "part-%07d-c000.csv"
	pageSize   = 1000
)

func (g generated) key(dir, file int) string { return fmt.Sprintf(dirFormat+fileFormat, dir, file) }

func (g generated) store(t *testing.T) *rig.Store {
	t.Helper()
	etag, modified := fmt.Sprintf(`"%x"`, md5.Sum(g.content)), time.Unix(1e9, 0).UTC()
	details := fmt.Sprintf("<ETag>%s</ETag><Size>%d</Size><LastModified>%s</LastModified>", etag, len(g.content), modified.Format(time.RFC3339))
	store := rig.Mock(t)
	store.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		_, key, _ := strings.Cut(r.URL.Path[1:], "/")
		var dir, file int
		if _, err := fmt.Sscanf(key, dirFormat+fileFormat, &dir, &file); err == nil && key == g.key(dir, file) {
			w.Header().Set("ETag", etag)
			http.ServeContent(w, r, "", modified, bytes.NewReader(g.content))
			return true
		}
		query := r.URL.Query()
		count, format := g.children(query.Get("prefix"), details)
		if !query.Has("list-type") || count == 0 {
			return false
		}
		first, _ := strconv.Atoi(query.Get("continuation-token"))
		most, err := strconv.Atoi(query.Get("max-keys"))
		if err != nil {
			most = pageSize
		}
		end := min(first+most, count)
		page := fmt.Appendf(nil, "<ListBucketResult><IsTruncated>%t</IsTruncated><NextContinuationToken>%d</NextContinuationToken>", end < count, end)
		for i := first; i < end; i++ {
			page = fmt.Appendf(page, format, i)
		}
		_, _ = w.Write(append(page, "</ListBucketResult>"...))
		return true
	})
	store.Put("t/_SUCCESS", nil) // so that the store itself lists t
	return store
}

// children gives the number of entries below a prefix, and the XML of the nth.
func (g generated) children(prefix, details string) (count int, format string) {
	if prefix == "t/" {
		return g.dirs, "<CommonPrefixes><Prefix>" + dirFormat + "</Prefix></CommonPrefixes>"
	}
	var dir int
	if _, err := fmt.Sscanf(prefix, dirFormat, &dir); err != nil || prefix != fmt.Sprintf(dirFormat, dir) {
		return 0, ""
	}
	return g.filesPerDir, "<Contents><Key>" + prefix + fileFormat + "</Key>" + details + "</Contents>"
}
