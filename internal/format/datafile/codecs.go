package datafile

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/zstd"
)

// Spark and Hive write Parquet's older LZ4 codec, which arrow-go lacks. Its zstd and
// Snappy unpack all that a page holds, however little the page's header has room made for.
func init() {
	if raw, err := compress.GetCodec(compress.Codecs.Lz4Raw); err == nil {
		compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
	}
	if plain, err := compress.GetCodec(compress.Codecs.Zstd); err == nil {
		compress.RegisterCodec(compress.Codecs.Zstd, sizedZstd{plain})
	}
	if plain, err := compress.GetCodec(compress.Codecs.Snappy); err == nil {
		compress.RegisterCodec(compress.Codecs.Snappy, sizedSnappy{plain})
	}
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	const allCores = 0
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(allCores))
})

type sizedZstd struct{ compress.Codec }

func (sizedZstd) DecodeWithError(dst, src []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(src, dst[:0])
}

type sizedSnappy struct{ compress.Codec }

func (c sizedSnappy) DecodeWithError(dst, src []byte) ([]byte, error) {
	if size, _ := binary.Uvarint(src); size > uint64(len(dst)) {
		return nil, errors.New("it is longer than its header says")
	}
	return compress.Decode(c.Codec, dst, src)
}

// hadoopLZ4 reads blocks in Hadoop's frames, and the bare ones that some writers put under the same name.
type hadoopLZ4 struct{ compress.Codec }

func (c hadoopLZ4) Decode(dst, src []byte) []byte {
	if c.decodeFrames(dst, src) {
		return dst
	}
	return c.Codec.Decode(dst, src)
}

// decodeFrames reports whether src is frames that fill dst. A frame is its unpacked length, then blocks after their packed lengths.
func (c hadoopLZ4) decodeFrames(dst, src []byte) bool {
	owed := 0
	for len(src) >= 4 {
		length := int(binary.BigEndian.Uint32(src))
		if src = src[4:]; owed == 0 {
			owed = length
			continue
		}
		if owed > len(dst) || length > len(src) {
			return false
		}
		block, err := compress.Decode(c.Codec, dst[:owed], src[:length])
		if err != nil {
			return false
		}
		dst, src, owed = dst[len(block):], src[length:], owed-len(block)
	}
	return len(dst)+len(src)+owed == 0
}
