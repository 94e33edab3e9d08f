package bloom

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/cespare/xxhash/v2"

	"github.com/colcache/colcache/internal/base/flight"
)

const (
	batchRows = 1024
	noID      = -1
)

var (
	decoderBuffers = sync.Pool{New: func() any { return memory.NewResizableBuffer(memory.DefaultAllocator) }}

	errHugePage = errors.New("a page claims more bytes than its chunk has")
)

// Memory is about what Make takes.
func (f Filter) Memory() int64 { return max(f.compressed, f.unpacked) + 2*f.bitset }

// Make gives the filter as Parquet stores it. It fails unless it has seen every row of the chunk.
func (f Filter) Make(chunk []byte) ([]byte, error) {
	set := metadata.NewBloomFilter(uint32(f.bitset), maxBitset, memory.DefaultAllocator)
	defer set.Release()
	if err := flight.Recovering(func() error { return f.fill(set, chunk) }); err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(append(make([]byte, 0, f.Size()), f.header()...))
	_, err := set.WriteTo(out, nil)
	return out.Bytes(), err
}

func (f Filter) fill(set metadata.BloomFilterBuilder, chunk []byte) error {
	properties := parquet.NewReaderProperties(nil)
	properties.BufferedStreamEnabled = true // or it would copy the whole chunk
	stream, err := properties.GetStream(bytes.NewReader(chunk), 0, int64(len(chunk)))
	if err != nil {
		return err
	}
	// A decoded dictionary takes up to six times its page.
	room := boundedAllocator{memory.DefaultAllocator, int(6*max(f.compressed, f.unpacked)) + 1<<20}
	pages, err := file.NewPageReader(stream, f.rows, f.codec, room, nil) //nolint:staticcheck // the only reader of a chunk without a file
	if err != nil {
		return err
	}
	node, err := schema.NewPrimitiveNode("value", f.repetition, f.physical, noID, 0)
	if err != nil {
		return err
	}
	var definition int16
	if f.repetition == parquet.Repetitions.Optional {
		definition = 1
	}
	var rows int64
	column := file.NewColumnReader(schema.NewColumn(node, definition, 0), pages, room, &decoderBuffers) //nolint:staticcheck // likewise
	switch column := column.(type) {
	case *file.ByteArrayColumnChunkReader:
		rows, err = insert(set, column.ReadBatchInPage, hashTexts)
	case *file.Int32ColumnChunkReader:
		rows, err = insert(set, column.ReadBatch, hashIntegers[int32])
	case *file.Int64ColumnChunkReader:
		rows, err = insert(set, column.ReadBatch, hashIntegers[int64])
	}
	if err = errors.Join(err, column.Err(), column.Close()); err == nil && rows != f.rows {
		return fmt.Errorf("the chunk has %d of its %d rows", rows, f.rows)
	}
	return err
}

type batchReader[T any] func(rows int64, values []T, definitions, repetitions []int16) (read int64, present int, err error)

func insert[T any](set metadata.BloomFilterBuilder, next batchReader[T], hash func([]uint64, []T) []uint64) (rows int64, err error) {
	values, definitions := make([]T, batchRows), make([]int16, batchRows)
	var hashes []uint64
	for {
		read, present, err := next(batchRows, values, definitions, nil)
		if read == 0 || err != nil {
			return rows, err
		}
		if rows += read; present > 0 {
			hashes = hash(hashes[:0], values[:present])
			set.InsertBulk(hashes)
		}
	}
}

func hashTexts(hashes []uint64, values []parquet.ByteArray) []uint64 {
	for _, value := range values {
		hashes = append(hashes, xxhash.Sum64(value))
	}
	return hashes
}

// hashIntegers hashes at both widths where a value fits them. Trino goes by the type that its
// table declares, so it would lose the rows of an integer column over 64 bits, or a bigint over 32.
func hashIntegers[T int32 | int64](hashes []uint64, values []T) []uint64 {
	var plain [8]byte
	for _, value := range values {
		binary.LittleEndian.PutUint64(plain[:], uint64(value))
		if hashes = append(hashes, xxhash.Sum64(plain[:])); fits32(int64(value)) {
			hashes = append(hashes, xxhash.Sum64(plain[:4]))
		}
	}
	return hashes
}

// boundedAllocator keeps a damaged page header of a lent chunk from taking the process's memory.
type boundedAllocator struct {
	memory.Allocator
	most int
}

func (a boundedAllocator) Allocate(size int) []byte { return a.Reallocate(size, nil) }

func (a boundedAllocator) Reallocate(size int, old []byte) []byte {
	if size > a.most {
		panic(errHugePage)
	}
	return a.Allocator.Reallocate(size, old)
}
