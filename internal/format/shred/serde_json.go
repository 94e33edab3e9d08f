package shred

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/colcache/colcache/internal/format/csvscan"
	"github.com/colcache/colcache/internal/format/values"
)

// jsonMeaning is what one of the JSON SerDes makes of values. Tokens are given by their index.
type jsonMeaning interface {
	row(line values.Span) *Error
	// leaf respells a value for its column, which makes a null of text that it does not take.
	leaf(n *node, at int32) ([]byte, *Error)
	// misshapen adds a value that is not the array or object which its column wants.
	misshapen(n *node, at int32, rep uint8) *Error
	// strayKey returns the field that a key stands for though it is not its name, or -1. A weak one yields to that name.
	strayKey(n *node, key []byte) (field int, weak bool)
	mapKey(n *node, at int32) ([]byte, *Error)
}

// jsonRows is what the JSON SerDes share. Of two equal keys the later counts.
type jsonRows struct {
	*serdeLines
	jsonMeaning
	json tokenizer
	// fields has each struct's fields by their key, and found is a stack of the tokens that objects hold for them.
	fields map[*node]map[string][]int
	found  []int32
	folded []byte
}

func (e *jsonRows) Step() (bool, error) {
	e.json.buf, e.json.length = e.text[:len(e.text)+csvscan.Padding], len(e.text)
	e.json.buf[len(e.text)] = '\n'
	return e.eachLine(func(record csvscan.Record) *Error { return e.row(e.line(record)) })
}

// tokenize is false for a line that is no JSON.
func (e *jsonRows) tokenize(line values.Span) bool {
	e.json.tokens, e.json.end, e.json.err = e.json.tokens[:0], int(line.Start+line.Len), nil
	return e.json.value(int(line.Start), 0) != failed
}

func (e *jsonRows) malformed() *Error {
	return &Error{Message: "it is no JSON object, so the table's SerDe fails on it too"}
}

func (e *jsonRows) unfit(n *node, at int32) *Error {
	found := map[byte]string{'{': "an object", '[': "an array"}[e.json.tokens[at].kind]
	if found == "" {
		found = excerpt(e.textOf(at))
	}
	return &Error{Column: n.path, Message: fmt.Sprintf("%s is not a %s, so the table's SerDe fails on it too", found, n.TypeName())}
}

func (e *jsonRows) textOf(at int32) []byte { return e.json.tokens[at].In(e.text) }

func (e *jsonRows) nests(at int32) bool { return e.json.tokens[at].kind|' ' == '{' }

// parts yields an array's elements, or an object's keys. A key's value is the token after it.
func (e *jsonRows) parts(of int32) func(func(int32) bool) {
	return func(yield func(int32) bool) {
		tokens := e.json.tokens
		for at := of + 1; at < tokens[of].next && yield(at); at = tokens[at].next {
			if tokens[of].kind == '{' {
				at++
			}
		}
	}
}

// fold is valid until the next call.
func (e *jsonRows) fold(key []byte) []byte {
	if e.ExactKeys || !slices.ContainsFunc(key, func(c byte) bool { return c >= 0x80 || c-'A' <= 'Z'-'A' }) {
		return key
	}
	e.folded = append(e.folded[:0], bytes.ToLower(key)...)
	return e.folded
}

func (e *jsonRows) add(n *node, at int32, rep uint8) *Error {
	switch {
	case at < 0 || e.json.tokens[at].kind == nullToken:
		n.null(rep, n.def-1, 1)
		return nil
	case n.children == nil:
		value, err := e.leaf(n, at)
		if err == nil {
			e.put(n, rep, e.placeOf(at), value)
		}
		return err
	case n.Kind == values.List && e.json.tokens[at].kind == '[':
		return e.addList(n, at, rep)
	case n.Kind == values.List || e.json.tokens[at].kind != '{':
		return e.misshapen(n, at, rep)
	case n.Kind == values.Map:
		return e.addMap(n, at, rep)
	}
	return e.addStruct(n, at, rep)
}

// placeOf is null where several columns may read one value.
func (e *jsonRows) placeOf(at int32) values.Span {
	if e.SharedKeys {
		return null
	}
	return e.json.tokens[at].Span
}

func (e *jsonRows) addList(n *node, list int32, rep uint8) *Error {
	if e.json.tokens[list].next == list+1 {
		n.null(rep, n.def, 1)
	}
	for at := range e.parts(list) {
		if err := e.add(n.children[0], at, rep); err != nil {
			return err
		}
		rep = n.rep
	}
	return nil
}

func (e *jsonRows) addMap(n *node, object int32, rep uint8) *Error {
	type entry struct {
		key []byte
		at  int32
	}
	var entries []entry
	seen := keySet{}
	for at := range e.parts(object) {
		key, err := e.mapKey(n.children[0], at)
		if err != nil {
			return err
		}
		if id, ok := e.identity(n.children[0], key); ok && seen[id] > 0 {
			entries[seen[id]-1] = entry{key, at}
		} else if ok {
			entries = append(entries, entry{key, at})
			seen[id] = len(entries)
		}
	}
	if len(entries) == 0 {
		n.null(rep, n.def, 1)
	}
	for _, entry := range entries {
		e.put(n.children[0], rep, e.placeOf(entry.at), entry.key)
		if err := e.add(n.children[1], entry.at+1, rep); err != nil {
			return err
		}
		rep = n.rep
	}
	return nil
}

func (e *jsonRows) fieldsOf(n *node) map[string][]int {
	if e.fields[n] == nil {
		e.fields[n] = map[string][]int{}
		for i, child := range n.children {
			e.fields[n][child.Key] = append(e.fields[n][child.Key], i)
		}
	}
	return e.fields[n]
}

func (e *jsonRows) addStruct(n *node, object int32, rep uint8) *Error {
	base, fields := len(e.found), e.fieldsOf(n)
	for range n.children {
		e.found = append(e.found, -1)
	}
	found := e.found[base:]
	for at := range e.parts(object) {
		key := e.fold(e.textOf(at))
		named := fields[string(key)]
		for _, i := range named {
			found[i] = at + 1
		}
		if named != nil {
			continue
		}
		if i, weak := e.strayKey(n, e.textOf(at)); i >= 0 && (!weak || found[i] < 0 || e.sameKey(found[i]-1, at)) {
			found[i] = at + 1
		}
	}
	for i, child := range n.children {
		if err := e.add(child, found[i], rep); err != nil {
			return err
		}
	}
	e.found = e.found[:base]
	return nil
}

func (e *jsonRows) sameKey(a, b int32) bool {
	first := string(e.fold(e.textOf(a)))
	return first == string(e.fold(e.textOf(b)))
}

// hiveJSON reads as Hive's JsonSerDe does, which fails on most values of the wrong kind.
type hiveJSON struct{ *jsonRows }

func newHiveJSONEncoder(s *serdeLines) Encoder {
	e := &jsonRows{serdeLines: s, fields: map[*node]map[string][]int{}}
	e.jsonMeaning = hiveJSON{e}
	return e
}

func (e hiveJSON) row(line values.Span) *Error {
	if !e.tokenize(line) || e.json.tokens[0].kind != '{' {
		return e.malformed()
	}
	return e.addStruct(e.tree.root, 0, 0)
}

func (e hiveJSON) leaf(n *node, at int32) ([]byte, *Error) {
	text := e.textOf(at)
	switch n.Kind {
	case values.TinyInt, values.SmallInt, values.Integer, values.BigInt, values.Real, values.Double:
		if e.json.tokens[at].kind != wordToken || text[0] > '9' {
			return nil, e.unfit(n, at)
		}
		if text = jacksonNumber(n.Kind, text); !n.column.Accepts(text) {
			return nil, e.unfit(n, at)
		}
		return text, nil
	}
	if e.nests(at) {
		return nil, e.unfit(n, at)
	}
	return e.mapKey(n, at)
}

// jacksonNumber cuts a fraction after making a double of it, and lets a tinyint be an unsigned byte.
func jacksonNumber(kind values.Kind, text []byte) []byte {
	whole := !bytes.ContainsAny(text, ".eE")
	switch {
	case whole && string(text) == "-0":
		return text[1:]
	case kind == values.Real || kind == values.Double, whole && kind != values.TinyInt:
		return text
	}
	number, _ := strconv.ParseFloat(string(text), 64)
	if kind == values.TinyInt && number >= 128 && number < 256 {
		return strconv.AppendInt(nil, int64(number)-256, 10)
	}
	if max(number, -number) >= 1<<63 {
		return nil
	}
	return strconv.AppendInt(nil, int64(number), 10)
}

func (e hiveJSON) mapKey(n *node, at int32) ([]byte, *Error) {
	text := javaValue(n.Type, javaString(e.textOf(at)))
	if n.Kind != values.Decimal && !n.column.Accepts(text) {
		return nil, e.unfit(n, at)
	}
	return text, nil
}

func (e hiveJSON) misshapen(n *node, at int32, _ uint8) *Error { return e.unfit(n, at) }

// strayKey takes the names that Hive gives columns by their position, such as _col0.
func (e hiveJSON) strayKey(n *node, key []byte) (int, bool) {
	digits, positional := strings.CutPrefix(string(key), "_col")
	if !positional {
		return -1, false
	}
	if i, err := strconv.ParseUint(digits, 10, 31); err == nil && int(i) < len(n.children) {
		return int(i), false
	}
	return -1, false
}
