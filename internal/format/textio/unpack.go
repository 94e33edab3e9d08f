package textio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/colcache/colcache/internal/base/flight"
	"github.com/colcache/colcache/internal/format/inflate"
)

// MaxWindow is the most text that a codec may have its decoder hold. It is also the zstd program's own limit.
const MaxWindow = 128 << 20

// Reserve is told how much a decoder is about to hold in all, whenever that grows. It may wait, or refuse.
type Reserve func(window int64) error

// Reader is decoded text. The errors of its source and its Reserve pass through unchanged; all others are *Error.
type Reader struct {
	source   watched
	packed   *bufio.Reader
	text     io.Reader
	codec    string
	reserve  Reserve
	reserved int64
	// recycle, if set, gives the decoder to the next source.
	recycle func()
}

// watched remembers a failure that is no fault of the format, which a decoder may disguise.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && err != io.EOF { // an error that wraps EOF is a failure
		w.err = err
	}
	return n, err
}

var spareBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, readSize/2) }}

// Decompress reads src through a codec that Recognize has named, or as it is for "".
// An empty source is empty text under any of them.
func Decompress(src io.Reader, name string, reserve Reserve) (*Reader, error) {
	r := &Reader{source: watched{Reader: src}, codec: name, reserve: reserve}
	if r.text = &r.source; name == "" {
		return r, nil
	}
	open := decoderOf(name)
	if open == nil {
		return nil, &Error{name + " compression is not supported; use gzip, zstd, bzip2, xz, Snappy or LZ4"}
	}
	r.packed = spareBuffers.Get().(*bufio.Reader)
	r.packed.Reset(&r.source)
	_, err := r.packed.Peek(1)
	if err == nil {
		r.text, err = open(r)
	} else {
		r.text, err = bytes.NewReader(nil), r.source.err
	}
	if err != nil {
		r.Close()
		return nil, r.blame(err)
	}
	return r, nil
}

// Index comes before the first Read. It gives nil unless the codec can Restart.
func (r *Reader) Index(every int64) *inflate.Index {
	if d, ok := r.text.(*inflate.Reader); ok {
		return d.Index(every)
	}
	return nil
}

// Restart is Decompress for a span that an Index gave, with its state.
func Restart(span io.Reader, name string, state []byte, reserve Reserve) (*Reader, error) {
	r, err := Decompress(span, name, reserve)
	if err != nil {
		return nil, err
	}
	err = io.ErrUnexpectedEOF
	if d, ok := r.text.(*inflate.Reader); ok {
		err = d.Restart(state)
	}
	if err != nil {
		r.Close()
		return nil, r.blame(err)
	}
	return r, nil
}

// need comes before a decoder allocates what a header asks for.
func (r *Reader) need(window int64) (err error) {
	switch {
	case window <= r.reserved:
		return nil
	case window > MaxWindow:
		err = &Error{fmt.Sprintf("its %s window of %s is past the limit of %d MiB", r.codec, humanize.IBytes(uint64(window)), MaxWindow>>20)}
	default:
		r.reserved, err = window, r.reserve(window)
	}
	if err != nil {
		r.source.err = err
	}
	return err
}

func (r *Reader) Read(p []byte) (n int, err error) {
	err = flight.Recovering(func() (err error) {
		n, err = r.text.Read(p)
		return err
	})
	if err != nil && (err != io.EOF || r.source.err != nil) { //nolint:errorlint // as above
		err = r.blame(err)
	}
	return n, err
}

func (r *Reader) blame(err error) error {
	switch {
	case r.source.err != nil:
		return r.source.err
	case errors.As(err, new(*Error)):
		return err
	}
	return &Error{fmt.Sprintf("not valid %s data: %v", r.codec, err)}
}

// Close frees the decoder.
func (r *Reader) Close() {
	if r.recycle != nil {
		r.recycle()
	}
	if r.packed != nil {
		r.packed.Reset(nil)
		spareBuffers.Put(r.packed)
	}
	r.text, r.packed, r.recycle = nil, nil, nil
}

// midway is for an error inside a structure, where the end of the source is not the end of the text.
func midway(err error) error {
	if err == io.EOF { //nolint:errorlint // as above
		return io.ErrUnexpectedEOF
	}
	return err
}
