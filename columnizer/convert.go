package columnizer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/colcache/colcache/internal/format/csvscan"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/serde"
	"github.com/colcache/colcache/internal/format/shred"
	"github.com/colcache/colcache/internal/format/sniff"
	"github.com/colcache/colcache/internal/format/textio"
	"github.com/colcache/colcache/internal/twin"
)

// encoding is an encoder and the last group that it finished.
type encoding struct {
	shred.Encoder
	encoded
}

func (e *encoding) finish() { e.encoded = encodedOf(e.Finish()) }

func (c *Columnizer) encoder(plan schema.Plan) pipeline[*encoding] {
	return pipeline[*encoding]{
		Columnizer: c, dialect: plan.Dialect, size: c.groupSize(len(plan.Leaves())), at: plan.Start,
		newPass: func() *encoding { return &encoding{Encoder: shred.NewEncoder(plan)} }, finish: (*encoding).finish,
	}
}

// Convert reads a source's own bytes and sends its row groups to sink.
//
// idle may be nil, and is called from several goroutines. While it is true, the work runs
// at the lowest CPU priority, and only on workers that no other call wants.
func (c *Columnizer) Convert(ctx context.Context, src io.Reader, plan schema.Plan, sink twin.Sink, idle func() bool) (*twin.Manifest, error) {
	out, err := newOutput(plan.Columns, sink)
	if err != nil {
		return nil, err
	}
	p := c.encoder(plan)
	p.account = c.buffers.open(ctx, idle)
	defer p.account.close()
	p.deliver = func(e *encoding, start, end int64) error { return out.add(e.Counts(), e.encoded, start, end) }
	var totals error
	if plan.RefusesTotals {
		p.before = func(text []byte) { totals = sniff.RefuseSums(text, plan) }
	}
	// A source with no format was read to its end, and found empty.
	if plan.Dialect.Format != "" {
		err = markCurable(blame(convertText(ctx, &p, src, out), 0), plan)
	}
	if err == nil && totals != nil {
		err = &InputError{Message: totals.Error()}
	}
	if err != nil {
		return nil, err
	}
	return out.finish()
}

// markCurable makes a misfit of a fault that another dialect may not have.
func markCurable(err error, plan schema.Plan) error {
	if fault, ok := errors.AsType[*InputError](err); ok && fault.suspects&plan.Curable != 0 {
		fault.Misfit = true
	}
	return err
}

func convertText(ctx context.Context, p *pipeline[*encoding], src io.Reader, out *output) error {
	raw, err := textio.Decompress(src, p.dialect.Compression, p.account.unpack)
	if err != nil {
		return err
	}
	defer raw.Close()
	index := indexOf(raw, p.dialect, p.size)
	text, err := decode(raw, p.dialect, p.account)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, text, p.at.Offset); err != nil {
		return fmt.Errorf("reading the lines before the data: %w", err)
	}
	if err := p.runToEnd(ctx, text); err != nil {
		return err
	}
	out.addRestarts(index)
	return nil
}

// decode reads decompressed bytes as the text that holds the records.
func decode(raw io.Reader, d schema.Dialect, a *account) (io.Reader, error) {
	if d.Streamed && d.Format == schema.Avro {
		return serde.AvroLines(raw, d.SerDe, a.unpackInTurn)
	}
	if s := d.SerDe; d.Streamed {
		return textio.HadoopLines(raw, s.HeaderLines, s.FooterLines, schema.MaxRecordBytes, s.Charset)
	}
	text, err := textio.Transcode(raw, d.Encoding)
	return rewrite(textio.DropFooter(text, d.SkipFooter, schema.MaxRecordBytes), d), err
}

// rewrite leaves the text as it is unless the dialect is Rewritten.
func rewrite(text io.Reader, d schema.Dialect) io.Reader {
	if d.Records != "" {
		return csvscan.Unwrap(text, d.Records)
	}
	return textio.Shorten(text, d.Dialect, d.LongDelimiter)
}
