package orc

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/anchore/go-lzo"
	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/colcache/colcache/internal/format/inflate"
)

type codec uint64

const (
	codecNone codec = iota
	codecZlib
	codecSnappy
	codecLZO
	codecLZ4
	codecZstd
	codecBrotli
)

const (
	defaultChunkBytes = 256 << 10
	maxChunkBytes     = 1 << 23 // a chunk's header has 23 bits for its length
)

func (c codec) check() error {
	if c > codecBrotli {
		return refuse(ErrUnsupported, "it is compressed with the unknown codec %d", c)
	}
	return nil
}

// blockDecoders decompress src into dst, which they never outgrow, and give the length.
var blockDecoders = [...]func(src, dst []byte) (int, error){
	codecZlib: decodeDeflate, codecSnappy: decodeSnappy, codecLZO: lzo.Decompress,
	codecLZ4: lz4.UncompressBlock, codecZstd: decodeZstd, codecBrotli: decodeBrotli,
}

var errLongChunk = errors.New("it is longer than the postscript allows")

func decodeDeflate(src, dst []byte) (int, error) {
	reader := inflate.NewReader(bytes.NewReader(src), inflate.Bare{})
	defer reader.Close()
	return readChunk(reader, dst)
}

func decodeBrotli(src, dst []byte) (int, error) {
	return readChunk(brotli.NewReader(bytes.NewReader(src)), dst)
}

// readChunk is not io.ReadFull, which would give a short chunk and a cut one the same error.
func readChunk(reader io.Reader, dst []byte) (int, error) {
	for length := 0; ; {
		room := dst[length:]
		if len(room) == 0 {
			room = make([]byte, 1)
		}
		n, err := reader.Read(room)
		switch length += n; {
		case length > len(dst):
			return 0, errLongChunk
		case errors.Is(err, io.EOF):
			return length, nil
		case err != nil:
			return 0, err
		}
	}
}

func decodeSnappy(src, dst []byte) (int, error) {
	if length, err := snappy.DecodedLen(src); err == nil && length > len(dst) {
		return 0, errLongChunk
	}
	decoded, err := snappy.Decode(dst, src)
	return len(decoded), err
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

func decodeZstd(src, dst []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	decoded, err := decoder.DecodeAll(src, dst[:0:len(dst)])
	if len(decoded) > len(dst) {
		return 0, errLongChunk
	}
	// The decoder moves to a buffer of its own when it wants spare room.
	if len(decoded) > 0 && &decoded[0] != &dst[0] {
		copy(dst, decoded)
	}
	return len(decoded), err
}
