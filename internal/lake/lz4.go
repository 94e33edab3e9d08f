package lake

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

// Spark and Hive write Parquet's older LZ4 codec, which arrow-go lacks.
func init() {
	if raw, err := compress.GetCodec(compress.Codecs.Lz4Raw); err == nil {
		compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
	}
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
