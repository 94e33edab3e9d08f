package bloom

import (
	"encoding/binary"
	"hash/crc32"
)

// A filter file is fileMagic, whose last byte is the format's version, and then each filter followed by its check.
const (
	fileMagic  = "CCBF\x01"
	checkBytes = 4
	// A filter file is fetched with one request, and held in memory while it is made.
	maxFileBytes = 9 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// File is consecutive filters of one column, which are made and stored together.
type File []Filter

// Files cuts the column's filters into files.
func (c Column) Files() (files []File) {
	first, size := 0, int64(0)
	for at, filter := range c.Filters {
		if size += filter.Size(); size > maxFileBytes && at > first {
			files, first, size = append(files, c.Filters[first:at]), at, filter.Size()
		}
	}
	if first < len(c.Filters) {
		files = append(files, c.Filters[first:])
	}
	return files
}

// Span is where the stored form of the filter at this index lies.
func (f File) Span(index int) (offset, length int64) {
	offset = int64(len(fileMagic))
	for _, filter := range f[:index] {
		offset += filter.Size() + checkBytes
	}
	return offset, f[index].Size() + checkBytes
}

// Size is the stored file's.
func (f File) Size() int64 {
	offset, length := f.Span(len(f) - 1)
	return offset + length
}

// Encode gives the stored form of the filters under this name.
func (f File) Encode(name string, filters [][]byte) []byte {
	data := append(make([]byte, 0, f.Size()), fileMagic...)
	for index, filter := range filters {
		data = binary.LittleEndian.AppendUint32(append(data, filter...), check(name, index, filter))
	}
	return data
}

// Filter takes what was read at a Span, and gives nil unless that is the filter that Encode put there.
func (f File) Filter(name string, index int, stored []byte) []byte {
	size := f[index].Size()
	if int64(len(stored)) != size+checkBytes || binary.LittleEndian.Uint32(stored[size:]) != check(name, index, stored[:size]) {
		return nil
	}
	return stored[:size]
}

// Decode reverses Encode, and gives nil if any of the file is damaged.
func (f File) Decode(name string, data []byte) [][]byte {
	if int64(len(data)) != f.Size() || string(data[:len(fileMagic)]) != fileMagic {
		return nil
	}
	filters := make([][]byte, len(f))
	data = data[len(fileMagic):]
	for index, filter := range f {
		length := filter.Size() + checkBytes
		if filters[index], data = f.Filter(name, index, data[:length]), data[length:]; filters[index] == nil {
			return nil
		}
	}
	return filters
}

// check ties a filter to its format, its file and its place there.
func check(name string, index int, filter []byte) uint32 {
	place := binary.LittleEndian.AppendUint32([]byte(fileMagic+name), uint32(index))
	return crc32.Update(crc32.Checksum(place, castagnoli), castagnoli, filter)
}
