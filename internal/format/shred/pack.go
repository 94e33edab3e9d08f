package shred

import (
	"fmt"
	"slices"

	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/values"
	"github.com/colcache/colcache/internal/twin/pages"
)

// Packer encodes the texts of several sources, each under its own plan, into one row group.
// Its last columns are in no text, and have one value for each source.
type Packer struct {
	tree      *tree
	constants []*node

	plan    *schema.Plan
	encoder Encoder
	absent  []*node // the columns that plan lacks

	text   []byte
	given  []values.Span
	filled int64 // rows of the current text that all columns have
}

// NewPacker is for the columns of plan, of which the last few are constants.
func NewPacker(plan schema.Plan, constants int) *Packer {
	t := newTree(plan)
	return &Packer{tree: t, constants: t.root.children[len(plan.Columns)-constants:]}
}

// Reset starts a row group.
func (p *Packer) Reset() { p.tree.reset() }

// Begin starts on text[from:], which is at an offset in its source. All texts of a group lie in
// one buffer, as do the constants, and each has csvscan.Padding to spare.
func (p *Packer) Begin(plan *schema.Plan, text []byte, from int, offset int64, constants []values.Span) error {
	if plan != p.plan {
		if err := p.adopt(plan); err != nil {
			return err
		}
	}
	p.text, p.given, p.filled = text, constants, 0
	p.encoder.Start(text, offset-int64(from))
	p.encoder.skipTo(from)
	return nil
}

// adopt makes an encoder whose columns are some of the group's.
func (p *Packer) adopt(plan *schema.Plan) error {
	all := p.tree.root.children
	free := map[string]*node{}
	for _, n := range all[:len(all)-len(p.constants)] {
		free[n.Name] = n
	}
	root := &node{Field: p.tree.root.Field}
	for _, field := range plan.Columns {
		n, ok := free[field.Name]
		if !ok || n.Type != field.Type {
			return &Error{Column: field.Name, Message: fmt.Sprintf("the table has no column %q of its type", field.Name), Misfit: true}
		}
		delete(free, field.Name)
		root.children, root.leaves = append(root.children, n), append(root.leaves, n.leaves...)
	}
	p.absent = slices.DeleteFunc(slices.Clone(all), func(n *node) bool { return free[n.Name] != n })
	root.forget()
	p.plan = plan
	p.encoder = FormatOf(plan.Dialect).encoder(*plan, &tree{root: root, syntax: &plan.Syntax, leafCount: p.tree.leafCount, borrowed: true})
	return nil
}

// forget drops what another encoder has noted.
func (n *node) forget() {
	n.jsonNode = jsonNode{}
	for _, child := range n.children {
		child.forget()
	}
}

// Step is that of a Pass.
func (p *Packer) Step() (bool, error) {
	done, err := p.encoder.Step()
	rows := int(p.Counts().Rows - p.filled)
	if err != nil || rows == 0 {
		return done, err
	}
	p.filled += int64(rows)
	for _, n := range p.absent {
		n.null(0, 0, rows)
		n.flush(p.text)
	}
	for i, n := range p.constants {
		if p.given[i].Len < 0 {
			n.null(0, 0, rows)
		} else {
			for range rows {
				n.addFirst(p.given[i])
			}
		}
		if leaf, cell := n.flush(p.text); leaf != nil {
			return false, leaf.refuse(cell.In(p.text))
		}
	}
	return done, nil
}

// Counts describes the current text.
func (p *Packer) Counts() Counts { return p.encoder.Counts() }

// Finish returns a chunk for each leaf, valid until the next Reset.
func (p *Packer) Finish() []pages.Chunk { return p.tree.finish(p.text) }
