package textio

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"

	"github.com/colcache/colcache/internal/format/inflate"
)

// MagicLen is the number of first bytes that Recognize looks at.
const MagicLen = 512

type decoder func(*Reader) (io.Reader, error)

// codec is one way to compress a source.
type codec struct {
	name    string // as plans store it
	endings []string
	// starts reports whether first bytes are this codec's. It is nil for one with no mark.
	starts func(head []byte) bool
	// open is nil for a codec that cannot be read. Its sources still have twins, which say so.
	open decoder
}

var codecs = []codec{
	{"gzip", []string{".gz", ".gzip"}, magic("\x1f\x8b\x08"), openDeflate(inflate.Gzip{})},
	{"zstd", []string{".zst", ".zstd"}, magic("\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18\x04\x00"), openZstd},
	{"bzip2", []string{".bz2"}, regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`).Match, openBzip2},
	{"deflate", []string{".deflate"}, startsZlib, openDeflate(inflate.Zlib{})},
	{"xz", []string{".xz"}, magic("\xfd7zXZ\x00"), openXZ},
	{"zip", []string{".zip"}, magic(zipEntry, zipEnd), openZip},
	{"Snappy", []string{".sz"}, magic("\xff\x06\x00\x00sNaPpY"), openSnappy},
	{"LZ4", nil, magic("\x04\x22\x4d\x18", lz4Legacy), openLZ4},
	{"Hadoop Snappy or LZ4", []string{".snappy", ".lz4"}, startsHadoop, openHadoop},
	{"Brotli", []string{".br"}, nil, openBrotli},
	{"LZO", []string{".lzo", ".lzo_deflate"}, magic("\x89LZO\x00"), nil},
}

func magic(marks ...string) func([]byte) bool {
	return func(head []byte) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) })
	}
}

func decoderOf(name string) decoder {
	for _, c := range codecs {
		if c.name == name {
			return c.open
		}
	}
	return nil
}

// CodecNamed gives the codec that a name's ending, such as ".gz", promises, or "".
func CodecNamed(ending string) string {
	ending = strings.ToLower(ending)
	for _, c := range codecs {
		if slices.Contains(c.endings, ending) {
			return c.name
		}
	}
	return ""
}

// Recognize names the codec of a source's first bytes, or "" for none. The codec that
// its name promises counts only if they have no codec's mark, and are not plain text.
func Recognize(head []byte, named string) string {
	head = head[:min(len(head), MagicLen)]
	for _, c := range codecs {
		if c.starts != nil && c.starts(head) {
			return c.name
		}
	}
	// Brotli writes empty text as one byte, which may be printable.
	if named != "" && len(head) > 1 && isText(head) {
		return ""
	}
	return named
}

func isText(head []byte) bool {
	if magic("\xff\xfe", "\xfe\xff")(head) {
		return true
	}
	for len(head) > 0 && utf8.FullRune(head) {
		r, size := utf8.DecodeRune(head)
		if r == utf8.RuneError && size == 1 || r < ' ' && !strings.ContainsRune("\t\r\n\x01\x02\x03", r) {
			return false
		}
		head = head[size:]
	}
	return true
}

// smallWindow is what the codecs with a fixed window hold.
const smallWindow = 256 << 10

// Decoders cost more to make than a tiny source does to read.
var (
	spareSnappy = sync.Pool{New: func() any { return s2.NewReader(nil, s2.ReaderMaxBlockSize(64<<10)) }}
	spareZstd   = sync.Pool{New: func() any {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxWindow)) // the options are valid
		return d
	}}
)

func openDeflate(wrapping inflate.Wrapping) decoder {
	return func(r *Reader) (io.Reader, error) {
		if err := r.need(smallWindow); err != nil {
			return nil, err
		}
		d := inflate.NewReader(r.packed, wrapping)
		r.recycle = d.Close
		return d, nil
	}
}

func openSnappy(r *Reader) (io.Reader, error) {
	if err := r.need(smallWindow); err != nil {
		return nil, err
	}
	d := spareSnappy.Get().(*s2.Reader)
	r.recycle = func() { spareSnappy.Put(d) }
	d.Reset(&pieces{src: r.packed, next: func() (int64, error) {
		header, err := r.packed.Peek(4)
		if err != nil {
			return 0, endUnless(len(header) > 0, err)
		}
		return 4 + int64(binary.LittleEndian.Uint32(header)>>8), nil
	}})
	return d, nil
}

func openZstd(r *Reader) (io.Reader, error) {
	const largestKept = 8 << 20
	d := spareZstd.Get().(*zstd.Decoder)
	r.recycle = func() {
		if d.Reset(nil) == nil && r.reserved <= largestKept {
			spareZstd.Put(d)
		}
	}
	return d, d.Reset(&pieces{src: r.packed, next: (&zstdFrames{Reader: r}).next})
}

const lz4Legacy = "\x02\x21\x4c\x18"

func openLZ4(r *Reader) (io.Reader, error) {
	return lz4.NewReader(&pieces{src: r.packed, next: (&lz4Frames{Reader: r}).next}), nil
}

func openBzip2(r *Reader) (io.Reader, error) {
	const largestBlock = 4 * 900_000
	return bzip2.NewReader(r.packed), r.need(largestBlock)
}

func openBrotli(r *Reader) (io.Reader, error) {
	const tables = 2 << 20
	first, _ := r.packed.Peek(1) // it has been seen
	bits := 17
	if first[0]&1 == 1 {
		bits += int(first[0] >> 1 & 7)
	}
	return brotli.NewReader(r.packed), r.need(1<<bits + tables)
}

// openXZ makes room for the dictionary of the first block, or the usual one if that is larger.
func openXZ(r *Reader) (io.Reader, error) {
	const streamHeader, usual, lzma2 = 12, 8 << 20, "\x21\x01"
	window := int64(usual)
	head, _ := r.packed.Peek(streamHeader + 4<<8) // a short one is for the decoder to refuse
	if block := head[min(len(head), streamHeader):]; len(block) > 0 && len(block) >= 4*int(block[0]) {
		// LZMA2 is the last filter, and only zeros follow its one byte of settings.
		filters := bytes.TrimRight(block[:4*int(block[0])], "\x00")
		if n := len(filters) - 1; n > 0 && bytes.HasSuffix(filters[:n], []byte(lzma2)) && filters[n] <= 40 {
			window = max(window, int64(2|filters[n]&1)<<(filters[n]/2+11))
		}
	}
	if err := r.need(window); err != nil {
		return nil, err
	}
	d, err := xz.NewReader(r.packed, uint32(window))
	return xzReader{d}, err
}

type xzReader struct{ *xz.Reader }

func (x xzReader) Read(p []byte) (int, error) {
	n, err := x.Reader.Read(p)
	if errors.Is(err, xz.ErrMemlimit) {
		err = &Error{"a later xz stream has a larger window than the first; compress the text again, as one"}
	}
	return n, err
}

// startsZlib tries the marks with which text may start too.
func startsZlib(head []byte) bool {
	if !magic("x\x01", "x^", "x\xda")(head) || isText(head) {
		return magic("x\x9c")(head)
	}
	d := inflate.NewReader(bytes.NewReader(head), inflate.Zlib{})
	defer d.Close()
	text, err := io.ReadAll(io.LimitReader(d, MagicLen))
	return (err == nil || errors.Is(err, io.ErrUnexpectedEOF) && len(head) == MagicLen) && len(text) > 0 && isText(text)
}
