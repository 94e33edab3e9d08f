package laketwin

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/colcache/colcache/internal/format/datafile"
)

var errPages = errors.New("its pages do not add up to its column chunk")

// makeOptional gives a chunk of a flat, required column as one of an optional column. Pages of version 2
// keep their levels outside the compressed values, so each page needs only a new start.
func (l *lender) makeOptional(group, leaf int) (chunk piece, err error) {
	meta := l.source.RowGroups[group].Columns[leaf].MetaData
	start := datafile.ChunkStart(l.source, group, leaf)
	section := io.NewSectionReader(l.data, start, meta.TotalCompressedSize)
	in := bufio.NewReader(section)
	protocol := thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: in}, nil)
	position := func() int64 {
		read, _ := section.Seek(0, io.SeekCurrent) // a seek by nothing cannot fail
		return start + read - int64(in.Buffered())
	}
	firstData := int64(-1)
	for left := meta.NumValues; left != 0; {
		from := position()
		header, err := datafile.ReadPageHeader(protocol)
		if err != nil {
			return nil, errors.Join(errPages, err)
		}
		body := span{start: position(), length: int64(header[datafile.PageSize])}
		if err := skipPage(in, header); err != nil {
			return nil, err
		}
		if kind := header[datafile.PageKind]; kind != datafile.PageV1 && kind != datafile.PageV2 {
			chunk = chunk.with(span{start: from, length: position() - from})
			continue
		}
		values := header[datafile.ValuesV1] + header[datafile.ValuesV2]
		if left -= int64(values); values < 0 || left < 0 {
			return nil, errPages
		}
		if firstData < 0 {
			firstData = chunk.size()
		}
		// A required column has no levels, whatever bytes a writer sets aside for them.
		levels := header[datafile.LevelsV2] + header[datafile.RepeatsV2]
		if levels < 0 || int64(levels) > body.length {
			return nil, errPages
		}
		header[datafile.PageSize], header[datafile.PageUnpacked] = header[datafile.PageSize]-levels, header[datafile.PageUnpacked]-levels
		chunk = chunk.with(madeSpan(optionalStart(header, values))).with(span{start: body.start + int64(levels), length: body.length - int64(levels)})
	}
	meta.TotalUncompressedSize += chunk.size() - meta.TotalCompressedSize
	meta.TotalCompressedSize, meta.DictionaryPageOffset, meta.DataPageOffset = chunk.size(), &start, start+firstData
	meta.Encodings, meta.EncodingStats, meta.SizeStatistics = withEnum(meta.Encodings, int64(parquet.Encodings.RLE)), nil, nil
	return chunk, nil
}

// skipPage verifies the checksum, which the engine will not see.
func skipPage(in io.Reader, header datafile.PageHeader) error {
	sum, size := crc32.NewIEEE(), int64(header[datafile.PageSize])
	if _, err := io.CopyN(sum, in, size); err != nil || size < 0 {
		return errors.Join(errPages, err)
	}
	if stated, ok := header[datafile.PageChecksum]; ok && uint32(stated) != sum.Sum32() {
		return errors.New("a page fails its checksum")
	}
	return nil
}

// optionalStart is a version 2 header in Thrift's compact form, and one run of levels that says that no value is null.
func optionalStart(old datafile.PageHeader, values int32) (start []byte) {
	// A field begins with the step from the last id, and its type.
	const nextNumber, nextTrue, nextFalse, toHeaderV2, end = 0x15, 0x11, 0x12, 0x5c, 0
	numbers := func(numbers ...int32) {
		for _, number := range numbers {
			start = binary.AppendVarint(append(start, nextNumber), int64(number))
		}
	}
	levels := append(binary.AppendUvarint(nil, uint64(values)<<1), 1)
	added, compressed := int32(len(levels)), byte(nextTrue)
	if set, stated := old[datafile.CompressedV2]; stated && set == 0 {
		compressed = nextFalse
	}
	numbers(datafile.PageV2, old[datafile.PageUnpacked]+added, old[datafile.PageSize]+added)
	start = append(start, toHeaderV2)
	numbers(values, 0, values, old[datafile.EncodingV1]+old[datafile.EncodingV2], added, 0)
	return append(append(start, compressed, end, end), levels...)
}

// withEnum adds to a set of one of the footer's enums.
func withEnum[T ~int64](set []T, value int64) []T {
	if slices.Contains(set, T(value)) {
		return set
	}
	return append(set, T(value))
}
