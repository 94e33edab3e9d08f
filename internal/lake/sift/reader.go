package sift

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/colcache/colcache/internal/format/datafile"
)

// spareBytes follow every buffer, so that a word can be loaded at any of its bytes.
const spareBytes = 64

// chunk is what is left of a column chunk.
type chunk struct {
	rest   []byte
	size   int
	codec  compress.Compression
	levels int64
	// end is the file's row after its last.
	end int64
}

// page is what is left of a data page.
type page struct {
	levels   int
	rep, def runs
	encoding parquet.Encoding
	plain    plain
	indexes  runs // or booleans in runs
}

// reader goes through the pages of one leaf.
type reader struct {
	file           *File
	leaf           int
	maxRep, maxDef uint32

	nextGroup   int
	fetchedRows int64
	chunks      []chunk // the first is being read

	page     page
	unpacked []byte
	// dictionary is the chunk's. dictionaries counts those that the reader has met.
	dictionary            []byte
	entries, dictionaries int
}

// fetch reads the chunks that hold the file's rows before end.
func (r *reader) fetch(ctx context.Context, end int64) error {
	for footer := r.file.Footer; r.fetchedRows < end; r.nextGroup++ {
		group := footer.RowGroups[r.nextGroup]
		if group.NumRows == 0 {
			continue
		}
		meta := group.Columns[r.leaf].MetaData
		if r.maxRep == 0 && meta.NumValues != group.NumRows {
			return errRows
		}
		size := int(meta.TotalCompressedSize)
		// Some writers make one chunk of a whole large file, so only the sum is bounded.
		if err := datafile.Fits(ctx, 0, r.file.held.Add(int64(size))); err != nil {
			return err
		}
		content := make([]byte, size, size+spareBytes)
		if _, err := io.ReadFull(io.NewSectionReader(r.file.Content, datafile.ChunkStart(footer, r.nextGroup, r.leaf), int64(size)), content); err != nil {
			return err
		}
		r.fetchedRows += group.NumRows
		r.chunks = append(r.chunks, chunk{content, size, compress.Compression(meta.Codec), meta.NumValues, r.fetchedRows})
	}
	return nil
}

func (r *reader) endChunk() {
	r.file.held.Add(-int64(r.chunks[0].size))
	r.chunks[0] = chunk{}
	r.chunks, r.page, r.entries = r.chunks[1:], page{}, 0
}

// nextPage opens the next data page of a chunk that has levels left.
func (r *reader) nextPage(ctx context.Context) error {
	c := &r.chunks[0]
	for r.page.levels == 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		header, body, err := c.cutPage()
		if err != nil {
			return err
		}
		switch header[datafile.PageKind] {
		case datafile.DictionaryPage:
			err = r.openDictionary(ctx, header, body)
		case datafile.PageV1:
			err = r.openV1(ctx, header, body)
		case datafile.PageV2:
			err = r.openV2(ctx, header, body)
		}
		if err != nil {
			return err
		}
		if c.levels -= int64(r.page.levels); r.page.levels < 0 || c.levels < 0 {
			return errRows
		}
	}
	return nil
}

func (c *chunk) cutPage() (datafile.PageHeader, []byte, error) {
	rest := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(c.rest)}
	header, err := datafile.ReadPageHeader(thrift.NewTCompactProtocolConf(rest, nil))
	start, size := len(c.rest)-rest.Len(), int(header[datafile.PageSize])
	if err != nil || size < 0 || size > rest.Len() {
		return nil, nil, errShort
	}
	body := c.rest[start : start+size]
	if stated, ok := header[datafile.PageChecksum]; ok && uint32(stated) != crc32.ChecksumIEEE(body) {
		return nil, nil, declined("a page fails its checksum")
	}
	c.rest = c.rest[start+size:]
	return header, body, nil
}

// unpack gives the size bytes that body holds. They are valid until room is used again.
func (r *reader) unpack(ctx context.Context, room *[]byte, body []byte, size int) ([]byte, error) {
	if size < 0 {
		return nil, errShort
	}
	if size+spareBytes > cap(*room) {
		if err := r.file.hold(ctx, size+spareBytes, cap(*room)); err != nil {
			return nil, err
		}
		*room = make([]byte, size+spareBytes)
	}
	if *room = (*room)[:size]; size == 0 {
		return *room, nil
	}
	codec, err := compress.GetCodec(r.chunks[0].codec)
	if err != nil || r.chunks[0].codec == compress.Codecs.Uncompressed && len(body) != size {
		return nil, errPacking
	}
	out, err := compress.Decode(codec, *room, body)
	if err != nil || len(out) != size || &out[0] != &(*room)[0] {
		return nil, errPacking
	}
	return *room, nil
}

func (r *reader) openDictionary(ctx context.Context, header datafile.PageHeader, body []byte) error {
	encoding := parquet.Encoding(header[datafile.DictionaryEncoding])
	if r.entries != 0 || encoding != parquet.Encodings.Plain && encoding != parquet.Encodings.PlainDict {
		return errEncoding
	}
	r.entries, r.dictionaries = int(header[datafile.DictionaryEntries]), r.dictionaries+1
	content, err := r.unpack(ctx, &r.dictionary, body, int(header[datafile.PageUnpacked]))
	if err == nil && (r.entries < 0 || r.entries > len(content)) {
		err = errShort
	}
	return err
}

func (r *reader) openV1(ctx context.Context, header datafile.PageHeader, body []byte) error {
	rest, err := r.unpack(ctx, &r.unpacked, body, int(header[datafile.PageUnpacked]))
	levels := func(most uint32, encoding datafile.PageField) (levels runs) {
		switch {
		case err != nil || most == 0:
		case parquet.Encoding(header[encoding]) != parquet.Encodings.RLE:
			err = errEncoding
		default:
			levels, rest, err = cutRuns(rest, bits.Len32(most))
		}
		return levels
	}
	r.page = page{levels: int(header[datafile.ValuesV1]), rep: levels(r.maxRep, datafile.RepeatsEncodingV1), def: levels(r.maxDef, datafile.LevelsEncodingV1)}
	if err != nil {
		return err
	}
	return r.page.openValues(parquet.Encoding(header[datafile.EncodingV1]), rest)
}

// cutRuns takes runs that follow their length.
func cutRuns(data []byte, width int) (runs, []byte, error) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return runs{}, nil, errShort
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return runs{rest: data[4:end], width: width}, data[end:], nil
}

func (r *reader) openV2(ctx context.Context, header datafile.PageHeader, body []byte) (err error) {
	rep, def := int(header[datafile.RepeatsV2]), int(header[datafile.LevelsV2])
	if rep < 0 || def < 0 || rep+def > len(body) {
		return errShort
	}
	r.page = page{
		levels: int(header[datafile.ValuesV2]),
		rep:    runs{rest: body[:rep], width: bits.Len32(r.maxRep)}, def: runs{rest: body[rep : rep+def], width: bits.Len32(r.maxDef)},
	}
	rest := body[rep+def:]
	if compressed, stated := header[datafile.CompressedV2]; compressed != 0 || !stated {
		if rest, err = r.unpack(ctx, &r.unpacked, rest, int(header[datafile.PageUnpacked])-rep-def); err != nil {
			return err
		}
	}
	return r.page.openValues(parquet.Encoding(header[datafile.EncodingV2]), rest)
}

func (p *page) openValues(encoding parquet.Encoding, data []byte) (err error) {
	const widest = 32
	switch p.encoding = encoding; {
	case len(data) == 0: // all are null
		p.encoding, p.plain.rest = parquet.Encodings.Plain, data
	case encoding == parquet.Encodings.Plain:
		p.plain.rest = data
	case encoding == parquet.Encodings.RLE:
		p.indexes, _, err = cutRuns(data, 1)
	case (encoding == parquet.Encodings.RLEDict || encoding == parquet.Encodings.PlainDict) && data[0] <= widest:
		p.encoding, p.indexes = parquet.Encodings.RLEDict, runs{rest: data[1:], width: int(data[0])}
	default:
		err = errEncoding
	}
	return err
}
