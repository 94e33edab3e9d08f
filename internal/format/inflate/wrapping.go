package inflate

import (
	"hash/crc32"
	"io"
	"math/bits"
)

// Wrapping is what stands around the blocks of a stream.
type Wrapping interface {
	// begin reads a header, and sets the sum of no text.
	begin(r *Reader) error
	update(sum uint32, text []byte) uint32
	// finish checks a trailer, and gives io.EOF unless another stream follows.
	finish(r *Reader) error
}

// Bare is one stream with no wrapping.
type Bare struct{}

func (Bare) begin(*Reader) error          { return nil }
func (Bare) update(uint32, []byte) uint32 { return 0 }

func (Bare) finish(r *Reader) error {
	r.release()
	return io.EOF
}

// Gzip is one or more members, with nothing after them.
type Gzip struct{}

func (Gzip) begin(r *Reader) error {
	const fixedBytes, hasSum, hasExtra, hasName, hasComment = 10, 2, 4, 8, 16
	r.Sum = 0
	fixed := r.in[r.bit/8:]
	if n := min(3, len(fixed)); string(fixed[:n]) != "\x1f\x8b\x08"[:n] {
		return ErrHeader
	}
	h := gzipHeader{input: &r.input}
	if h.skip(fixedBytes); h.err != nil {
		return h.err
	}
	flags := fixed[3]
	if flags&hasExtra != 0 {
		h.skip(h.word())
	}
	for _, text := range [...]byte{hasName, hasComment} {
		for flags&text != 0 && h.next() != 0 { // the condition reads
		}
	}
	if want := h.sum & 0xffff; flags&hasSum != 0 && h.word() != want && h.err == nil {
		return ErrHeader
	}
	return h.err
}

// gzipHeader reads bytes, which are zeros after an error.
type gzipHeader struct {
	*input
	sum uint32
	err error
}

func (h *gzipHeader) next() uint32 {
	if h.err == nil && h.bit == 8*len(h.in) {
		h.err = h.refill()
	}
	if h.err != nil {
		return 0
	}
	value := h.take(8)
	if h.err = h.unlessCut(nil); h.err == nil {
		h.sum = crc32.Update(h.sum, crc32.IEEETable, h.in[h.bit/8-1:h.bit/8])
	}
	return value
}

func (h *gzipHeader) word() uint32 {
	low := h.next()
	return low | h.next()<<8
}

func (h *gzipHeader) skip(count uint32) {
	for range count {
		h.next()
	}
}

func (Gzip) update(sum uint32, text []byte) uint32 { return crc32.Update(sum, crc32.IEEETable, text) }

func (Gzip) finish(r *Reader) error {
	sum, size := r.take(32), r.take(32)
	return r.afterTrailer(sum == r.Sum && size == r.Size)
}

func (r *Reader) afterTrailer(agrees bool) (err error) {
	if !agrees {
		err = ErrChecksum
	} else if r.bit == 8*len(r.in) { // refill left far more than a trailer, unless the source ended
		err = io.EOF
	}
	return r.unlessCut(err)
}

// Zlib is one or more streams back to back, as Hadoop writes them.
type Zlib struct{}

func (Zlib) begin(r *Reader) error {
	const deflate, mostWindow, hasDictionary = 8, 7, 0x20
	method, flags := r.take(8), r.take(8)
	if r.Sum = 1; method&15 != deflate || method>>4 > mostWindow || (method<<8|flags)%31 != 0 || flags&hasDictionary != 0 {
		return r.unlessCut(ErrHeader)
	}
	return r.unlessCut(nil)
}

// update is Adler-32, which hash/adler32 cannot continue from a number. A batch is too short to overflow.
func (Zlib) update(sum uint32, text []byte) uint32 {
	const modulus = 65521
	low, high := uint64(sum&0xffff), uint64(sum>>16)
	for _, b := range text {
		low += uint64(b)
		high += low
	}
	return uint32(high%modulus<<16 | low%modulus)
}

func (Zlib) finish(r *Reader) error { return r.afterTrailer(bits.ReverseBytes32(r.take(32)) == r.Sum) }
