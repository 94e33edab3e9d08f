package avro

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/twmb/avro"
)

// A batch ends with the record that brings it to either bound.
const (
	batchRows  = 8192
	batchBytes = 4 << 20
	// A schema's text, and a batch while it is built, take this many times their size.
	schemaFactor = 64
	batchFactor  = 4
)

// ErrTooLarge means that a file's header, or one of its blocks or records, does not fit the limit of memory.
var ErrTooLarge = errors.New("the Avro file needs too much memory")

// Reader reads one file once.
type Reader struct {
	*Container
	// Schema has a column for each field of the file's records, or else the one column "value".
	Schema *arrow.Schema

	// Blocks may be replaced before the first batch. It is asked before a block takes more memory, with all that the block then holds.
	Blocks Grow

	root  *node
	limit int64
}

func allowance(limit, factor int64) Grow {
	left := limit
	return func(bytes int64) error {
		if left -= factor * (bytes + 1); left < 0 {
			return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
		}
		return nil
	}
}

// Open reads the header. The reader holds one block and one batch at a time, in at most limit bytes.
func Open(r io.Reader, limit int64) (*Reader, error) {
	container, err := OpenContainer(r, allowance(limit, schemaFactor))
	if err != nil {
		return nil, err
	}
	root, err := translate(string(container.Header[SchemaKey]))
	if err != nil {
		return nil, err
	}
	if root.Type != "record" {
		row := &avro.SchemaNode{Type: "record", Fields: []avro.SchemaField{{Name: "value"}}}
		root = &node{SchemaNode: row, parts: []*node{root}, nullBytes: root.nullBytes}
		root.arrow = root.storedType()
	}
	return &Reader{container, arrow.NewSchema(root.arrow.(*arrow.StructType).Fields(), nil), func(int64) error { return nil }, root, limit}, nil
}

// Batches yields the rows in order, and stops after an error. No batch is empty, and all stay valid for ever.
// run is given each step of computation, none of which reads from the file.
func (r *Reader) Batches(run func(step func() error) error) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for next := r.Pull(run); ; {
			if batch, err := next(); batch == nil && err == nil || !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// Pull is Batches for a caller that asks for each. The batch after the last is nil.
func (r *Reader) Pull(run func(step func() error) error) func() (arrow.RecordBatch, error) {
	b := &batcher{Reader: r, out: array.NewRecordBuilder(memory.DefaultAllocator, r.Schema), room: min(r.limit/2/batchFactor, math.MaxInt32)}
	b.record = r.root.partDecoders(&b.in, b.out.Field)
	return func() (arrow.RecordBatch, error) {
		batch, err := b.next(run)
		if err != nil {
			err = fmt.Errorf("block %d: %w", b.blocks, err)
		}
		return batch, err
	}
}

// RecordOf gives the type that a schema's values are read as.
func RecordOf(schema string) (arrow.DataType, error) {
	root, err := translate(schema)
	if err != nil {
		return nil, err
	}
	return root.arrow, nil
}

type batcher struct {
	*Reader
	in     input
	out    *array.RecordBuilder
	record func()
	room   int64 // for one batch

	blocks int
	left   int64 // records in the block
	rows   int   // in the batch
}

func (b *batcher) full() bool {
	return b.rows == batchRows || b.room-b.in.room >= batchBytes
}

// next gives nil after the last row.
func (b *batcher) next(run func(step func() error) error) (arrow.RecordBatch, error) {
	for b.rows, b.in.room = 0, b.room; !b.full(); {
		step := b.decode
		if b.left == 0 {
			allowed, held := allowance(b.limit/2, 1), int64(0)
			grow := func(bytes int64) error {
				if err := allowed(bytes); err != nil {
					return err
				}
				held += bytes
				return b.Blocks(held)
			}
			b.blocks++
			block, err := b.Next(grow)
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return nil, err
			}
			step = func() error { return b.begin(block, grow) }
		}
		if err := run(step); err != nil {
			return nil, err
		}
	}
	if b.rows == 0 {
		return nil, nil
	}
	return b.out.NewRecordBatch(), nil
}

func (b *batcher) begin(block Block, grow Grow) (err error) {
	if b.in.rest, err = b.Unpack(block, grow); err != nil {
		return err
	}
	if b.left = block.Records; b.left > int64(len(b.in.rest)) {
		return errMisfit
	}
	return b.decode()
}

func (b *batcher) decode() error {
	for ; b.left > 0 && !b.full() && b.in.spend(b.root.nullBytes); b.left, b.rows = b.left-1, b.rows+1 {
		b.record()
	}
	if b.left == 0 && len(b.in.rest) > 0 {
		return errMisfit
	}
	return b.in.err
}
