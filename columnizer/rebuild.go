package columnizer

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/colcache/colcache/internal/format/inflate"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/textio"
	"github.com/colcache/colcache/internal/twin"
)

// indexOf gives nil unless a group of the text can be unpacked alone.
func indexOf(raw *textio.Reader, d schema.Dialect, groupSize int) *inflate.Index {
	if d.Compression = ""; !(schema.Plan{Dialect: d}).Seekable() {
		return nil
	}
	return raw.Index(int64(groupSize))
}

// addRestarts leaves out a lone group, which needs all the source anyway.
func (o *output) addRestarts(index *inflate.Index) {
	groups := o.manifest.Groups
	if index == nil || len(groups) < 2 {
		return
	}
	for i, group := range groups {
		groups[i].Restart = new(twin.Restart(index.Span(group.Start, group.End)))
	}
}

// readGroup gives use the text of a group, from its range of the source.
func readGroup(src io.Reader, codec string, group twin.Group, a *account, use func(text io.Reader) error) error {
	if at := group.Restart; at != nil {
		raw, err := textio.Restart(src, codec, at.State, a.unpack)
		if err != nil {
			return err
		}
		defer raw.Close()
		if _, err := io.CopyN(io.Discard, raw, group.Start-at.Text); err != nil {
			return err
		}
		src = raw
	}
	return use(io.LimitReader(src, group.End-group.Start))
}

func (e encoded) checkedAgainst(group twin.Group) ([][]byte, error) {
	if !slices.Equal(e.sums, group.Chunks) {
		return nil, fmt.Errorf("bytes %d to %d of the source's text do not give the row group in the manifest", group.Start, group.End)
	}
	return e.bytes, nil
}

// Rebuild makes one group's chunks again, if the plan is Seekable or the group has a Restart.
// src is the group's SourceRange. It fails unless the chunks match the group's checksums.
func (c *Columnizer) Rebuild(ctx context.Context, src io.Reader, plan schema.Plan, group twin.Group) ([][]byte, error) {
	var made encoded
	p := c.encoder(plan)
	p.at, p.account = schema.Position{Offset: group.Start}, c.buffers.open(ctx, nil)
	defer p.account.close()
	p.deliver = func(e *encoding, _, _ int64) error {
		made = e.encoded
		return nil
	}
	if err := readGroup(src, plan.Dialect.Compression, group, p.account, func(text io.Reader) error { return p.run(ctx, text) }); err != nil {
		return nil, err
	}
	return made.checkedAgainst(group)
}

// RebuildPack is Rebuild for a pack of one member, which it does not open.
func (c *Columnizer) RebuildPack(ctx context.Context, src io.Reader, pack Pack, group twin.Group) ([][]byte, error) {
	p := &packing{Columnizer: c, pack: pack, account: c.buffers.open(ctx, nil)}
	defer p.account.close()
	e, dialect, size := p.newPacker(), pack.Members[0].Plan.Dialect, c.groupSize(len(pack.Plan.Leaves()))
	err := readGroup(src, dialect.Compression, group, p.account, func(text io.Reader) error {
		groups := packReader{members: pack.Members, size: size, account: p.account, offset: group.Start}
		groups.text = &groupReader{src: text, dialect: dialect, size: size, account: p.account}
		b, pieces := groups.next(ctx)
		defer b.release()
		return p.encode(ctx, e, b.text, pieces)
	})
	if err != nil {
		return nil, err
	}
	return e.checkedAgainst(group)
}
