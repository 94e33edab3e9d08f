package hudi

import (
	"bytes"
	"encoding/binary"
)

const (
	blockMagic = "#HUDI#"
	logVersion = 1
)

type blockType int32

const (
	commandBlock blockType = 0
	deleteBlock  blockType = 1
	// tornBlock is never written. It stands for bytes that are not a whole block.
	tornBlock    blockType = 2
	avroBlock    blockType = 3
	parquetBlock blockType = 5
	cdcBlock     blockType = 6
)

type headerKey int32

const (
	instantHeader   headerKey = 0
	targetHeader    headerKey = 1
	schemaHeader    headerKey = 2
	commandHeader   headerKey = 3
	compactedHeader headerKey = 4
	blockIDHeader   headerKey = 6
	partialHeader   headerKey = 7
)

type block struct {
	log          *dataFile
	offset, size int
	version      int32
	kind         blockType
	header       map[headerKey]string
	content      []byte
}

func (b *block) instant() string { return b.header[instantHeader] }

// parseLog splits a log into blocks. After a torn one it goes on at the next
// magic, because a writer that died may have been followed by another.
func parseLog(log *dataFile, data []byte) []*block {
	var blocks []*block
	for offset := 0; offset < len(data); {
		next := parseBlock(data[offset:])
		next.log, next.offset = log, offset
		if next.kind == tornBlock {
			if next.size = 1 + bytes.Index(data[offset+1:], []byte(blockMagic)); next.size == 0 {
				next.size = len(data) - offset
			}
		}
		blocks = append(blocks, next)
		offset += next.size
	}
	return blocks
}

// parseBlock keeps the header of a torn block if that much of it is whole.
func parseBlock(data []byte) *block {
	in := cursor{rest: data}
	if string(in.take(int64(len(blockMagic)))) != blockMagic {
		return &block{kind: tornBlock}
	}
	length := in.int64()
	b := &block{version: in.int32(), kind: blockType(in.int32()), header: in.header()}
	b.content = in.take(in.int64())
	in.header() // the footer
	trailer := in.int64()
	b.size = len(data) - len(in.rest)
	// The leading length leaves out the magic and itself, the trailing one only itself.
	if in.short || trailer != length+int64(len(blockMagic)) || trailer != int64(b.size-8) {
		b.kind = tornBlock
	}
	return b
}

// cursor reads big-endian values. Past the end it gives zeros and sets short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int64) []byte {
	if c.short = c.short || n < 0 || n > int64(len(c.rest)); c.short {
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) int32() int32 {
	if taken := c.take(4); !c.short {
		return int32(binary.BigEndian.Uint32(taken))
	}
	return 0
}

func (c *cursor) int64() int64 { return int64(c.int32())<<32 | int64(uint32(c.int32())) }

func (c *cursor) prefixed() []byte { return c.take(int64(c.int32())) }

func (c *cursor) header() map[headerKey]string {
	header := map[headerKey]string{}
	for count := c.int32(); count > 0; count-- {
		key, value := headerKey(c.int32()), c.prefixed()
		if c.short {
			break
		}
		header[key] = string(value)
	}
	return header
}
