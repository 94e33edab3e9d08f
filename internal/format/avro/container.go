// Package avro reads Avro container files, as blocks of records or as Arrow record batches.
package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/colcache/colcache/internal/format/inflate"
)

// Magic begins a container file, and the keys name parts of its header.
const (
	Magic     = "Obj\x01"
	SchemaKey = "avro.schema"
	CodecKey  = "avro.codec"
)

const (
	syncSize = 16
	// mostBytes keeps sums of stated sizes from overflowing.
	mostBytes = 1 << 33
)

// ErrDamaged means that the bytes are not those of a whole container file.
var ErrDamaged = errors.New("it is no whole Avro file")

// Grow is asked before that many more bytes are allocated.
type Grow func(bytes int64) error

// Container is a file's header, and its blocks in order.
type Container struct {
	Header map[string][]byte
	Sync   []byte

	in    *bufio.Reader
	codec string
}

// Block is some records, back to back and perhaps compressed.
type Block struct {
	Records int64
	Stored  []byte
}

// OpenContainer reads the header.
func OpenContainer(r io.Reader, grow Grow) (*Container, error) {
	c := &Container{Header: map[string][]byte{}, Sync: make([]byte, syncSize), in: bufio.NewReader(r)}
	if magic, err := c.in.Peek(len(Magic)); string(magic) != Magic {
		return nil, cutShort(err)
	}
	_, err := c.in.Discard(len(Magic))
	for count := int64(-1); count != 0 && err == nil; {
		if count, err = binary.ReadVarint(c.in); count < 0 && err == nil {
			count = -count
			_, err = binary.ReadVarint(c.in) // the size of the block
		}
		for left := count; left > 0 && err == nil; left-- {
			var key []byte
			if key, err = c.sized(grow); err == nil {
				c.Header[string(key)], err = c.sized(grow)
			}
		}
	}
	if err == nil {
		_, err = io.ReadFull(c.in, c.Sync)
	}
	if err != nil {
		return nil, cutShort(err)
	}
	c.codec = string(c.Header[CodecKey])
	return c, nil
}

// cutShort calls an early end damage, and passes other failures on.
func cutShort(err error) error {
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrDamaged
	}
	return err
}

// sized reads a length and that many bytes.
func (c *Container) sized(grow Grow) ([]byte, error) {
	size, err := binary.ReadVarint(c.in)
	if err != nil || size < 0 || size > mostBytes {
		return nil, cutShort(err)
	}
	if err := grow(size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if _, err = io.ReadFull(c.in, data); err != nil {
		return nil, cutShort(err)
	}
	return data, nil
}

// Next gives io.EOF at the end of the file.
func (c *Container) Next(grow Grow) (block Block, err error) {
	if _, err := c.in.Peek(1); err != nil {
		return block, err
	}
	if block.Records, err = binary.ReadVarint(c.in); err != nil || block.Records < 0 {
		return block, cutShort(err)
	}
	if block.Stored, err = c.sized(grow); err != nil {
		return block, err
	}
	if sync, err := c.in.Peek(syncSize); !bytes.Equal(sync, c.Sync) {
		return block, cutShort(err)
	}
	_, err = c.in.Discard(syncSize)
	return block, err
}

// Unpack gives a block's records. It reads nothing from the file.
func (c *Container) Unpack(block Block, grow Grow) ([]byte, error) {
	unpack, ok := codecs[c.codec]
	if !ok {
		return nil, fmt.Errorf("the Avro codec %q is not supported", c.codec)
	}
	records, err := unpack(block.Stored, grow)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, ErrDamaged
	}
	return records, err
}

var codecs = map[string]func(stored []byte, grow Grow) ([]byte, error){
	"": asStored, "null": asStored, "snappy": unpackSnappy, "zstandard": unpackZstd, "xz": unpackXZ,
	"deflate": func(stored []byte, grow Grow) ([]byte, error) {
		decoder := inflate.NewReader(bytes.NewReader(stored), inflate.Bare{})
		defer decoder.Close()
		return readAll(decoder, grow)
	},
	"bzip2": func(stored []byte, grow Grow) ([]byte, error) {
		return readAll(bzip2.NewReader(bytes.NewReader(stored)), grow)
	},
}

func asStored(stored []byte, _ Grow) ([]byte, error) { return stored, nil }

type growingReader struct {
	io.Reader
	grow Grow
}

func (r growingReader) Read(p []byte) (int, error) {
	const copies = 2 // the pieces, and then the whole
	n, err := r.Reader.Read(p)
	if tooLarge := r.grow(copies * int64(n)); tooLarge != nil {
		return 0, tooLarge
	}
	return n, err
}

func readAll(r io.Reader, grow Grow) ([]byte, error) { return io.ReadAll(growingReader{r, grow}) }

func unpackSnappy(stored []byte, grow Grow) ([]byte, error) {
	body := stored[:max(0, len(stored)-crc32.Size)]
	size, err := snappy.DecodedLen(body)
	if err == nil {
		err = grow(int64(size))
	}
	if err != nil {
		return nil, err
	}
	block, err := snappy.Decode(nil, body)
	if err == nil && crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(stored[len(body):]) {
		err = errors.New("a block fails its checksum")
	}
	return block, err
}

func unpackZstd(stored []byte, grow Grow) ([]byte, error) {
	var frame zstd.Header
	if err := frame.Decode(stored); err != nil {
		return nil, err
	}
	window := min(max(frame.WindowSize, frame.FrameContentSize, zstd.MinWindowSize), mostBytes)
	if err := grow(2 * int64(window)); err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(bytes.NewReader(stored), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return readAll(decoder, grow)
}

// unpackXZ makes room for the dictionary of the default level, and then for that of the highest.
func unpackXZ(stored []byte, grow Grow) (records []byte, err error) {
	for _, dictionary := range []uint32{8 << 20, xz.DefaultDictMax} {
		if err := grow(int64(dictionary)); err != nil {
			return nil, err
		}
		var reader *xz.Reader
		if reader, err = xz.NewReader(bytes.NewReader(stored), dictionary); err == nil {
			records, err = readAll(reader, grow)
		}
		if !errors.Is(err, xz.ErrMemlimit) {
			break
		}
	}
	return records, err
}
