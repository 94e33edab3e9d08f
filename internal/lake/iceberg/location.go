package iceberg

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

var origin = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:(?://([^/]*))?`)

// location is a path as Iceberg records it: like a URI, but never escaped.
type location struct {
	origin string // scheme and host, as written
	host   string
	path   string
}

func parseLocation(text string) location {
	match := origin.FindStringSubmatch(text)
	if match == nil {
		return location{path: text}
	}
	return location{origin: match[0], host: match[1], path: text[len(match[0]):]}
}

// keyOf finds a recorded path in SOURCE. Writers differ in the scheme (s3, s3a)
// and in whether they give a host, so one file has several spellings but one key.
func (t *icebergTable) keyOf(recorded string) (string, error) {
	file, root := parseLocation(recorded), parseLocation(t.Location)
	if file.host == root.host || file.host == "" || root.host == "" {
		prefix := strings.TrimSuffix(path.Clean("/"+root.path), "/") + "/"
		if rest, ok := strings.CutPrefix(path.Clean("/"+file.path), prefix); ok {
			return path.Join(t.dir, rest), nil
		}
	}
	if key, ok := t.files.KeyOf(recorded); ok {
		return key, nil
	}
	return "", fmt.Errorf("%s lies outside both the table's location (%s) and SOURCE", recorded, t.Location)
}

// mayLieBetween is false only if no spelling of file sorts within the bounds, which may be cut short.
func mayLieBetween(file, lower, upper string) bool {
	own, low, high := parseLocation(file), parseLocation(lower), parseLocation(upper)
	if low.origin != high.origin || !isPlain(own.path) || !isPlain(low.path) || !isPlain(high.path) {
		return true
	}
	return low.path <= own.path && (own.path <= high.path || strings.HasPrefix(own.path, high.path))
}

func isPlain(p string) bool { return len(p) > 1 && path.IsAbs(p) && path.Clean(p) == p }
