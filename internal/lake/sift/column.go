package sift

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/colcache/colcache/internal/twin/pages"
)

const (
	// windowLevels are read at a time, which keeps them in the CPU's cache.
	windowLevels = 2048
	// A page of a flat column ends at a multiple of vectorRows, where engines' vectors do.
	vectorRows = 1024
)

// Column gives one leaf's live values, a Group at a time. After an error it is of no use.
type Column struct {
	reader
	form  form
	shown pages.Leaf

	// passed counts the file's rows that have begun.
	passed int64
	// reps are read from the page ahead of their values, to see where a row ends.
	reps    []uint32
	inChunk bool // a row has begun in this chunk
}

// Fetch comes before Sift, and does all the waiting for the file.
func (c *Column) Fetch(ctx context.Context, group Group) error {
	return c.fetch(ctx, c.passed+int64(group.Rows))
}

// Sift encodes the live rows of the file's next Group.
func (c *Column) Sift(ctx context.Context, group Group) (pages.Bare, error) {
	out, window := newOutput(c.shown), c.flatWindow
	if c.maxRep > 0 {
		window = c.nestedWindow
	}
	for at := (place{Group: group}); !at.ended; {
		if err := c.nextPage(ctx); err != nil {
			return pages.Bare{}, err
		}
		if err := window(out, &at); err != nil {
			return pages.Bare{}, err
		}
		if c.page.levels == 0 && c.chunks[0].levels == 0 {
			if c.passed != c.chunks[0].end {
				return pages.Bare{}, errRows
			}
			c.endChunk()
			c.inChunk, at.ended = false, at.row == at.Rows
		}
	}
	return out.finish(), nil
}

// place is how far a column has come in a Group.
type place struct {
	Group
	row, kept int  // the rows that have begun, and the live ones among them
	keeping   bool // the last of them is live
	ended     bool
}

func (c *Column) flatWindow(out *output, at *place) error {
	count := min(windowLevels, c.page.levels, at.Rows-at.row)
	live, first := at.Live[at.kept:min(len(at.Live), (at.kept/vectorRows+1)*vectorRows)], int32(at.row)
	if within, _ := slices.BinarySearch(live, first+int32(count)); within < len(live) {
		live = live[:within]
	} else if within > 0 {
		count = int(live[within-1]-first) + 1
	}
	c.page.levels, c.passed = c.page.levels-count, c.passed+int64(count)
	at.row, at.kept = at.row+count, at.kept+len(live)
	at.ended = at.row == at.Rows

	picks, present := out.picks[:0], int32(0)
	if c.page.def.skip(c.maxDef, count) {
		out.encoder.Levels(0, c.shown.MaxDef, len(live))
		picks, present = picks[:len(live)], int32(count)
		for i, row := range live {
			picks[i] = row - first
		}
	} else {
		defs := out.numbers[:count]
		if err := c.page.def.read(defs, c.maxDef); err != nil {
			return err
		}
		for i, def := range defs {
			if len(live) > 0 && live[0]-first == int32(i) {
				if live = live[1:]; def == c.maxDef {
					picks = append(picks, present)
				}
				out.encoder.Levels(0, uint8(def), 1)
			}
			if def == c.maxDef {
				present++
			}
		}
	}
	err := c.pick(out, int(present), picks)
	out.encoder.EndRows()
	return err
}

// nestedWindow takes whole rows, or a part of one that is long or goes on in the next page.
func (c *Column) nestedWindow(out *output, at *place) error {
	reps, err := c.nextRepeats(at)
	if err != nil || len(reps) == 0 {
		return err
	}
	defs := out.numbers[:len(reps)]
	if err := c.page.def.read(defs, c.maxDef); err != nil {
		return err
	}
	if reps[0] == 0 {
		out.encoder.EndRows()
	}
	picks, present := out.picks[:0], int32(0)
	for i, def := range defs {
		if reps[i] == 0 {
			if at.keeping = at.kept < len(at.Live) && int(at.Live[at.kept]) == at.row; at.keeping {
				at.kept++
			}
			at.row, c.passed = at.row+1, c.passed+1
		}
		if at.keeping {
			out.encoder.Levels(uint8(reps[i]), uint8(def), 1)
			if out.levels++; def == c.maxDef {
				picks = append(picks, present)
			}
		}
		if def == c.maxDef {
			present++
		}
	}
	c.reps, c.page.levels = c.reps[:copy(c.reps, c.reps[len(reps):])], c.page.levels-len(reps)
	return c.pick(out, int(present), picks)
}

// nextRepeats gives the repetition levels of the next window, which never goes past the Group's last row.
func (c *Column) nextRepeats(at *place) ([]uint32, error) {
	held, count := len(c.reps), min(windowLevels, c.page.levels)
	c.reps = slices.Grow(c.reps, count-held)[:count]
	if err := c.page.rep.read(c.reps[held:], c.maxRep); err != nil {
		return nil, err
	}
	if !c.inChunk && c.reps[0] != 0 {
		return nil, errRows
	}
	c.inChunk = true
	rowsLeft, lastStart := at.Rows-at.row, 0
	for i, rep := range c.reps {
		if rep != 0 {
			continue
		}
		if at.ended = rowsLeft == 0; at.ended {
			if c.passed+int64(at.Rows-at.row) >= c.chunks[0].end {
				return nil, errRows
			}
			return c.reps[:i], nil
		}
		rowsLeft, lastStart = rowsLeft-1, i
	}
	if lastStart > 0 && count < c.page.levels {
		return c.reps[:lastStart], nil
	}
	return c.reps, nil
}

// pick reads the page's next values, and adds those at the sorted picks.
func (c *Column) pick(out *output, count int, picks []int32) error {
	if count > 0 {
		add := c.pickPlain
		switch c.page.encoding {
		case parquet.Encodings.RLEDict:
			add = c.pickIndexes
		case parquet.Encodings.RLE:
			add = c.pickBooleans
		}
		if err := add(out, count, picks); err != nil {
			return err
		}
	}
	return out.check(0)
}

func (c *Column) pickPlain(out *output, count int, picks []int32) (err error) {
	cells := out.cells[:count]
	if out.buf, err = c.form.take(&c.page.plain, out.buf, cells); err != nil {
		return err
	}
	out.encoder.Values(out.spared(), gather(cells, picks))
	return nil
}

func (c *Column) pickIndexes(out *output, count int, picks []int32) error {
	if c.entries == 0 {
		return errShort
	}
	indexes := out.numbers[:count]
	if err := c.page.indexes.read(indexes, uint32(c.entries-1)); err != nil {
		return err
	}
	if out.dictionary != c.dictionaries {
		if err := out.useDictionary(c.form, c.dictionary, c.entries); err != nil {
			return err
		}
		out.dictionary = c.dictionaries
	}
	return out.addIndexes(gather(indexes, picks))
}

func (c *Column) pickBooleans(out *output, count int, picks []int32) error {
	if c.form != (booleans{}) {
		return errEncoding
	}
	set := out.numbers[:count]
	if err := c.page.indexes.read(set, 1); err != nil {
		return err
	}
	cells, start := out.cells[:len(picks)], int32(len(out.buf))
	for i, pick := range picks {
		cells[i].Start, cells[i].Len = start+int32(set[pick]), 1
	}
	out.buf = append(out.buf, 0, 1)
	out.encoder.Values(out.spared(), cells)
	return nil
}

// gather moves the picked ones to the front.
func gather[T any](all []T, picks []int32) []T {
	if len(picks) < len(all) {
		for i, pick := range picks {
			all[i] = all[pick]
		}
	}
	return all[:len(picks)]
}
