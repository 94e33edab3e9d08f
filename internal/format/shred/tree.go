package shred

import (
	"fmt"

	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/values"
	"github.com/colcache/colcache/internal/twin/pages"
)

// Encoder is a pass that makes column chunks.
type Encoder interface {
	Pass
	// Finish returns a chunk for each leaf, valid until the next Start.
	Finish() []pages.Chunk
	// skipTo, right after Start, passes over the start of the text.
	skipTo(at int)
}

// node is a column or part of one.
type node struct {
	schema.Field
	path string
	// def is the definition level at which the node is not null. A list or map with
	// entries is one higher, and rep is the repetition level of all but its first entry.
	def, rep uint8
	children []*node
	leaves   []*node // all under it, or itself

	column *pages.Column
	cells  []values.Span // the window's values, not yet in the column
	// owed counts the last cells, each the first of its row, whose levels the column lacks too.
	owed int

	jsonNode
}

// null adds count places that are defined only up to def, to every leaf.
func (n *node) null(rep, def uint8, count int) {
	for _, leaf := range n.leaves {
		leaf.levels(rep, def, count)
	}
}

func (n *node) add(rep uint8, cell values.Span) {
	if rep == 0 {
		n.addFirst(cell)
		return
	}
	n.levels(rep, n.def, 1)
	n.cells = append(n.cells, cell)
}

// addFirst adds a leaf's first value in a row.
func (n *node) addFirst(cell values.Span) {
	n.cells = append(n.cells, cell)
	n.owed++
}

func (n *node) levels(rep, def uint8, count int) {
	n.settle()
	n.column.Levels(rep, def, count)
}

func (n *node) settle() {
	if n.owed > 0 {
		n.column.Levels(0, n.def, n.owed)
		n.owed = 0
	}
}

// refuse describes a value that the node's type does not take.
func (n *node) refuse(value []byte) *Error {
	e := &Error{Column: n.path, Misfit: !n.Declared}
	switch {
	case n.Unseen:
		e.Message = excerpt(value) + " is the first value in a column sampled as empty"
	case !n.Declared:
		e.Message = fmt.Sprintf("%s does not fit the inferred type %s", excerpt(value), n.Kind)
	default:
		settings := "`columns`"
		switch n.Kind {
		case values.Date, values.Timestamp, values.TimestampTZ:
			settings += ", `date_format`"
		case values.Double, values.Real, values.Decimal:
			settings += ", `decimal`"
		}
		e.Message = fmt.Sprintf("%s is not a %s; see %s and `on_bad_row`", excerpt(value), n.TypeName(), settings)
	}
	return e
}

// tree holds the columns of a plan.
type tree struct {
	root      *node
	syntax    *values.Syntax
	scratch   pages.Scratch
	leafCount int
	chunks    []pages.Chunk
	// borrowed says that the columns are a Packer's, which starts their chunks.
	borrowed bool
}

func newTree(plan schema.Plan) *tree {
	t := &tree{syntax: &plan.Syntax, leafCount: len(plan.Leaves())}
	t.root = t.build(schema.Field{Type: values.Type{Kind: values.Struct}, Children: plan.Columns}, "", 0, 0)
	return t
}

func (t *tree) build(f schema.Field, path string, def, rep uint8) *node {
	n := &node{Field: f, path: path, def: def, rep: rep}
	if f.Children == nil {
		n.column = pages.NewColumn(pages.Leaf{Type: f.Type, MaxRep: rep, MaxDef: def}, t.syntax, t.leafCount, &t.scratch)
		n.leaves = []*node{n}
		return n
	}
	if f.Kind != values.Struct {
		def, n.rep = def+1, rep+1
	}
	if path != "" {
		path += "."
	}
	for i, field := range f.Children {
		childDef := def + 1
		if f.Kind == values.Map && i == 0 {
			childDef = def // keys are required
		}
		child := t.build(field, path+field.Name, childDef, n.rep)
		n.children, n.leaves = append(n.children, child), append(n.leaves, child.leaves...)
	}
	return n
}

func (t *tree) reset() {
	if t.borrowed {
		return
	}
	for _, leaf := range t.root.leaves {
		leaf.column.Reset()
	}
}

// flush moves the waiting cells of n's leaves to their columns. It returns the first that is refused.
func (n *node) flush(text []byte) (*node, values.Span) {
	for _, leaf := range n.leaves {
		leaf.settle()
		if refused := leaf.column.Values(text, leaf.cells); len(refused) > 0 {
			return leaf, leaf.cells[refused[0]]
		}
		leaf.cells = leaf.cells[:0]
		leaf.column.EndRows()
	}
	return nil, values.Span{}
}

func (t *tree) finish(text []byte) []pages.Chunk {
	columns := make([]*pages.Column, len(t.root.leaves))
	for i, leaf := range t.root.leaves {
		columns[i] = leaf.column
	}
	t.chunks = pages.FinishGroup(t.chunks[:0], columns, text)
	return t.chunks
}
