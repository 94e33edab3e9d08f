package shred

import (
	"encoding/binary"
	"strings"

	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/values"
	"github.com/colcache/colcache/internal/twin/pages"
)

// jsonNode is what a node needs for JSON.
type jsonNode struct {
	label label
	// follower is the key that came next the last time, and opener a struct's first.
	follower, opener *node
	byKey, byFold    map[string]*node
	// takes are the shapes of scalar that a leaf converts.
	takes schema.Shapes
	// declaredType is set for a declared one that is not text.
	declaredType bool
	// plainly are the shapes that go to the column with no further look.
	plainly schema.Shapes
	// visit is the number of the last object that had this key.
	visit int64
	// rows is how many a top-level column has. One that records lack catches up later, in one step.
	rows int64
}

// label is a key as it is usually written, with its quotes and colon.
type label struct {
	text       string
	word, mask [2]uint64
}

func newLabel(key string) label {
	l := label{text: `"` + key + `":`}
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		l.word[0] = 1 // outside the mask, so it never matches
		return l
	}
	for i := range min(len(l.text), 16) {
		l.word[i/8] |= uint64(l.text[i]) << (i % 8 * 8)
		l.mask[i/8] |= 0xff << (i % 8 * 8)
	}
	return l
}

func (l *label) at(buf []byte, i int) bool {
	start := buf[i : i+16]
	return binary.LittleEndian.Uint64(start)&l.mask[0] == l.word[0] &&
		binary.LittleEndian.Uint64(start[8:])&l.mask[1] == l.word[1] &&
		(len(l.text) <= 16 || string(buf[i:min(i+len(l.text), len(buf))]) == l.text)
}

func (n *node) prepareJSON() {
	n.declaredType = n.Declared && !n.IsText()
	switch {
	case n.children != nil || n.Unseen || n.Kind == values.JSON && n.Declared:
	case n.Declared || n.IsText():
		n.takes = schema.String | schema.Number | schema.Boolean
	case n.Reading&values.Numbers != 0:
		n.takes = schema.Number
	case n.Reading == values.Bool:
		n.takes = schema.Boolean
	default:
		n.takes = schema.String
	}
	if !n.declaredType {
		n.plainly = n.takes
	}
	if n.Kind == values.Struct {
		n.byKey, n.byFold = map[string]*node{}, map[string]*node{}
	}
	for _, child := range n.children {
		child.prepareJSON()
		if n.Kind != values.Struct {
			continue
		}
		if child.label, n.byKey[child.Key] = newLabel(child.Key), child; child.Declared {
			n.byFold[schema.Fold(child.Key)] = child
		}
	}
}

type jsonEncoder struct {
	jsonRecords
	tree     *tree
	onBadRow string
	visits   int64
}

func (objects) encoder(plan schema.Plan, t *tree) Encoder {
	t.root.prepareJSON()
	return &jsonEncoder{jsonRecords: newJSONRecords(plan.Dialect, t.leafCount), tree: t, onBadRow: plan.OnBadRow}
}

func (e *jsonEncoder) Start(text []byte, offset int64) {
	e.start(text, offset)
	e.tree.reset()
	for _, n := range e.tree.root.children {
		n.rows = 0
	}
}

func (e *jsonEncoder) Finish() []pages.Chunk { return e.tree.finish(e.text) }

func (e *jsonEncoder) Step() (bool, error) {
	if err := e.eachRecord(e.record); err != nil {
		return false, err
	}
	for _, n := range e.tree.root.children {
		e.catchUp(n)
	}
	if leaf, cell := e.tree.root.flush(e.text); leaf != nil {
		err := leaf.refuse(cell.In(e.text))
		err.Line = e.lineAt(cell.Start)
		return false, err
	}
	return e.at == len(e.text), nil
}

func (e *jsonEncoder) catchUp(n *node) {
	if n.rows < e.counts.Rows {
		n.null(0, 0, int(e.counts.Rows-n.rows))
		n.rows = e.counts.Rows
	}
}

// record adds one object. Where bad rows may pass, a dry run comes first, since nothing added can be taken back.
func (e *jsonEncoder) record(i int) int {
	l := &e.lexer
	if e.onBadRow != "" {
		l.dry = true
		end := e.wholeRecord(i)
		if l.dry = false; end == failed {
			return e.badRecord(i)
		}
	}
	i = e.wholeRecord(i)
	e.counts.Rows++
	return i
}

func (e *jsonEncoder) badRecord(i int) int {
	l := &e.lexer
	// Only a misfit on a well-formed line is one that a survey sees.
	if err := l.err; err.Misfit && l.endOfRecord(l.skip(i, 0)) != failed {
		return failed
	}
	if e.onBadRow == schema.SkipBadRows {
		e.counts.SkippedRows++
	} else {
		e.counts.NulledValues += int64(len(e.tree.root.children))
		e.counts.Rows++
	}
	return l.pastBadRecord(i)
}

func (e *jsonEncoder) wholeRecord(i int) int {
	if e.lexer.buf[i] != '{' {
		return e.lexer.fail(i, "an object")
	}
	return e.lexer.endOfRecord(e.object(e.tree.root, i, 0, 0))
}

func (e *jsonEncoder) object(n *node, i int, rep uint8, depth int) int {
	l := &e.lexer
	e.visits++
	visit, found, guess := e.visits, 0, &n.opener
	buf, usual := l.buf, rep == 0 && !l.dry
	var more bool
	for i, more = l.open(i, '}'); more; {
		child := *guess
		if child != nil && child.label.at(buf, i) {
			i = l.space(i + len(child.label.text))
		} else if child, i = e.member(n, i, depth); child == nil {
			i, more = l.next(i, '}')
			continue
		} else {
			*guess = child
		}
		if child.visit == visit {
			return l.repeated(child.Key)
		}
		child.visit, found, guess = visit, found+1, &child.follower
		if depth == 0 && !l.dry {
			if child.rows < e.counts.Rows {
				e.catchUp(child)
			}
			child.rows++
		}
		// Most values are strings with no escape or whole numbers, and a comma follows them at once.
		start, end, after := i, i, i
		if c := buf[i]; c == '"' && child.plainly&schema.String != 0 {
			if start, end = i+1, plainRun(buf, i+1); buf[end] == '"' {
				after = end + 1
			}
		} else if c-'1' < 9 && child.plainly&schema.Number != 0 {
			if end = l.digits(i); buf[end] != '.' && buf[end]|0x20 != 'e' {
				after = end
			}
		}
		if after > i && usual {
			child.addFirst(span(start, end))
		} else {
			after = e.value(child, i, rep, depth+1)
		}
		if after != failed && buf[after] == ',' {
			i = l.space(after + 1)
		} else {
			i, more = l.next(after, '}')
		}
	}
	if found < len(n.children) && depth > 0 {
		for _, child := range n.children {
			if child.visit != visit {
				e.null(child, rep, n.def)
			}
		}
	}
	return i
}

// member reads a key that was not the expected one. If it gives no node, it has failed or skipped the value.
func (e *jsonEncoder) member(n *node, i, depth int) (*node, int) {
	key, i := e.lexer.key(i)
	if i == failed {
		return nil, failed
	}
	child := n.byKey[string(key)]
	if child == nil && len(n.byFold) > 0 {
		child = n.byFold[schema.Fold(string(key))]
	}
	switch {
	case child != nil:
		return child, i
	case n.Declared:
		return nil, e.lexer.skip(i, depth+1)
	}
	e.lexer.err = &Error{Column: n.path, Message: "the key " + excerpt(key) + " was not in the sample", Misfit: true}
	return nil, failed
}

func (e *jsonEncoder) null(n *node, rep, def uint8) {
	if !e.lexer.dry {
		n.null(rep, def, 1)
	}
}

func (e *jsonEncoder) value(n *node, i int, rep uint8, depth int) int {
	l := &e.lexer
	switch c := l.buf[i]; {
	case c == '"' && n.takes&schema.String != 0:
		text, end := l.text(i)
		return e.leaf(n, text, i+1, end, rep)
	case c == 'n' && l.has(i, "null"):
		e.null(n, rep, n.def-1)
		return i + len("null")
	case c == '{' && n.Kind == values.Struct:
		return e.object(n, i, rep, depth)
	case c == '[' && n.Kind == values.List, c == '{' && n.Kind == values.Map:
		return e.entries(n, i, rep, depth)
	case c != '"' && c != '{' && c != '[' && n.takes != 0:
		shape, end := l.scalar(i)
		if end == failed {
			return failed
		}
		if shape&n.takes == 0 {
			return e.refuse(n, l.buf[i:end], end, rep)
		}
		return e.leaf(n, l.buf[i:end], i, end, rep)
	}
	end := l.skip(i, depth)
	if end == failed {
		return failed
	}
	keeps := n.IsText()
	if keeps && n.Unseen {
		_, hasMembers := l.open(i, '}')
		keeps = n.Kind == values.JSON && l.buf[i] == '{' && !hasMembers
	}
	if !keeps {
		return e.refuse(n, l.buf[i:end], end, rep)
	}
	return e.leaf(n, l.buf[i:end], i, end, rep)
}

// leaf adds text, which is at start in the buffer, and returns end.
func (e *jsonEncoder) leaf(n *node, text []byte, start, end int, rep uint8) int {
	if end == failed {
		return failed
	}
	if n.declaredType {
		if len(text) == 0 {
			e.null(n, rep, n.def-1)
			return end
		}
		if e.onBadRow != "" && !n.column.Accepts(text) {
			return e.refuse(n, text, end, rep)
		}
	}
	if !e.lexer.dry {
		n.add(rep, span(start, start+len(text)))
	}
	return end
}

func (e *jsonEncoder) refuse(n *node, text []byte, end int, rep uint8) int {
	if !n.Declared || e.onBadRow != schema.NullBadRows {
		e.lexer.err = n.refuse(text)
		return failed
	}
	if e.null(n, rep, n.def-1); !e.lexer.dry {
		e.counts.NulledValues++
	}
	return end
}

// entries reads a list or a map.
func (e *jsonEncoder) entries(n *node, i int, rep uint8, depth int) int {
	l := &e.lexer
	closer, element := l.buf[i]+2, n.children[len(n.children)-1]
	i, more := l.open(i, closer)
	if !more {
		e.null(n, rep, n.def)
	}
	for ; more; i, more = l.next(i, closer) {
		if closer == '}' {
			if i = e.mapKey(n.children[0], i, rep); i == failed {
				return failed
			}
		}
		i, rep = e.value(element, i, rep, depth+1), n.rep
	}
	return i
}

func (e *jsonEncoder) mapKey(n *node, i int, rep uint8) int {
	key, end := e.lexer.key(i)
	if end != failed && !n.column.Accepts(key) {
		e.lexer.err = n.refuse(key)
		return failed
	}
	if end != failed && !e.lexer.dry {
		n.add(rep, span(i+1, i+1+len(key)))
	}
	return end
}
