// Package inflate decodes DEFLATE streams, bare or in gzip's or zlib's wrapping, and can restart in the middle of one.
package inflate

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

const (
	windowBytes = 32 << 10
	// batchBytes are decoded at a time. With the window and the tables they stay in a core's own cache.
	batchBytes = 96 << 10
	// spillBytes are for a batch's last match, and for what wide copies write past it.
	spillBytes = 512
	// headerBytes hold the longest header of a block.
	headerBytes = 1 << 10
)

// The faults of a stream. One that is cut short gives io.ErrUnexpectedEOF.
var (
	ErrCorrupt  = errors.New("its compressed blocks are damaged")
	ErrChecksum = errors.New("invalid checksum")
	ErrHeader   = errors.New("invalid header")
)

// phase is what comes next in the source. Restart points store these numbers.
type phase uint8

const (
	atStream phase = iota
	atBlock
	inStored
	inCoded
	atTrailer
)

// progress is all that a decoder knows besides its window and its place.
type progress struct {
	Phase phase
	Final bool // this block is its stream's last
	// Sum and Size are of the stream's text so far.
	Sum, Size uint32
	Stored    uint16 // bytes that a stored block has left
	Lengths   codeLengths
}

// Reader is the text of a source.
type Reader struct {
	input
	progress
	wrapping Wrapping
	codes    *tables
	err      error

	// Matches may reach text[floor:end]. text[next:end] is unread, and text[summed:end] not yet in Sum.
	floor, next, summed, end int
	dropped                  int64 // the text before text[0]
	index                    *Index

	*memory
}

// memory is what one Reader leaves to the next. None of it needs clearing.
type memory struct {
	own    tables
	buffer *bufio.Reader
	text   [windowBytes + batchBytes + spillBytes]byte
}

var spare = sync.Pool{New: func() any { return &memory{buffer: bufio.NewReaderSize(nil, 16<<10)} }}

// NewReader decodes src. If that is a *bufio.Reader of the default size or more, it is left just after a Bare stream.
func NewReader(src io.Reader, wrapping Wrapping) *Reader {
	r := &Reader{wrapping: wrapping, memory: spare.Get().(*memory)}
	if r.src, _ = src.(*bufio.Reader); r.src == nil || r.src.Size() < headerBytes {
		r.src = r.buffer
		r.src.Reset(src)
	}
	return r
}

// Close gives the decoder's memory to the next Reader.
func (r *Reader) Close() {
	if r.memory != nil {
		r.buffer.Reset(nil)
		spare.Put(r.memory)
	}
	*r = Reader{err: io.ErrClosedPipe}
}

// Read gives all the text before a fault, and then the fault.
func (r *Reader) Read(p []byte) (int, error) {
	for r.next == r.end {
		if r.err != nil {
			return 0, r.err
		}
		r.decodeBatch()
	}
	n := copy(p, r.text[r.next:r.end])
	r.next += n
	return n, nil
}

// decodeBatch stops at a place that the source's bytes alone decide, however they arrive.
func (r *Reader) decodeBatch() {
	if drop := r.end - windowBytes; drop > 0 {
		copy(r.text[:], r.text[drop:r.end])
		r.floor, r.next, r.summed, r.end = max(0, r.floor-drop), windowBytes, windowBytes, windowBytes
		r.dropped += int64(drop)
	}
	r.index.beforeBatch(r)
	for limit := r.end + batchBytes; r.end < limit && r.err == nil; {
		r.err = r.step(limit)
	}
	r.sum()
	r.index.afterBatch(r)
}

func (r *Reader) step(limit int) error {
	if err := r.refill(); err != nil {
		return err
	}
	switch r.Phase {
	case atStream:
		r.Phase, r.floor, r.Size = atBlock, r.end, 0
		return r.wrapping.begin(r)
	case atBlock:
		return r.unlessCut(r.beginBlock())
	case inStored:
		return r.copyStored(limit)
	case inCoded:
		return r.decodeCoded(limit)
	default:
		r.sum()
		r.align()
		r.Phase = atStream
		return r.wrapping.finish(r)
	}
}

func (r *Reader) sum() {
	fresh := r.text[r.summed:r.end]
	r.Sum, r.Size, r.summed = r.wrapping.update(r.Sum, fresh), r.Size+uint32(len(fresh)), r.end
}

func (r *Reader) beginBlock() error {
	const stored, fixed, dynamic = 0, 1, 2
	r.Final = r.take(1) == 1
	switch r.take(2) {
	case stored:
		r.align()
		r.Phase, r.Stored = inStored, uint16(r.take(16))
		if r.Stored == ^uint16(r.take(16)) {
			return nil
		}
	case fixed:
		r.Phase, r.Lengths, r.codes = inCoded, fixedLengths, fixedTables()
		return nil
	case dynamic:
		r.Phase, r.codes = inCoded, &r.own
		if r.Lengths.read(&r.input) && r.own.build(&r.Lengths) {
			return nil
		}
	}
	return ErrCorrupt
}

func (r *Reader) endBlock() {
	if r.Phase = atBlock; r.Final {
		r.Phase = atTrailer
	}
}

func (r *Reader) copyStored(limit int) error {
	n := copy(r.text[r.end:min(limit, r.end+int(r.Stored))], r.in[r.bit/8:])
	r.end, r.bit, r.Stored = r.end+n, r.bit+8*n, r.Stored-uint16(n)
	if r.Stored == 0 {
		r.endBlock()
	} else if n == 0 {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// input reads bits from what its source has buffered.
type input struct {
	src    *bufio.Reader
	in     []byte
	bit    int   // the next one of in
	passed int64 // the bytes before in
	ended  bool  // nothing follows in
}

// refill makes sure of headerBytes, or of all that is left.
func (s *input) refill() error {
	if s.ended || len(s.in)-s.bit/8 >= headerBytes {
		return nil
	}
	s.release()
	if _, err := s.src.Peek(headerBytes); err == io.EOF { // an error that wraps EOF is a failure
		s.ended = true
	} else if err != nil {
		return err
	}
	s.in, _ = s.src.Peek(s.src.Buffered()) // they are there
	return nil
}

// release moves the source past the whole bytes that have been read.
func (s *input) release() {
	n, _ := s.src.Discard(s.bit / 8) // they are there
	s.in, s.bit, s.passed = s.in[n:], s.bit%8, s.passed+int64(n)
}

// bitsAt gives at least 57 bits, with zeros for those past the end.
func bitsAt(in []byte, bit int) uint64 {
	if at := bit >> 3; at+8 <= len(in) {
		return binary.LittleEndian.Uint64(in[at:]) >> (bit & 7)
	}
	var last [8]byte
	copy(last[:], in[min(bit>>3, len(in)):])
	return binary.LittleEndian.Uint64(last[:]) >> (bit & 7)
}

// take reads up to 32 bits. Its caller ends with unlessCut.
func (s *input) take(count int) uint32 {
	s.bit += count
	return uint32(bitsAt(s.in, s.bit-count) & (1<<count - 1))
}

func (s *input) align() { s.bit = (s.bit + 7) &^ 7 }

// unlessCut overrules whatever was made of bits past the end.
func (s *input) unlessCut(err error) error {
	if s.bit > 8*len(s.in) {
		return io.ErrUnexpectedEOF
	}
	return err
}
