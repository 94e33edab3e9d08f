package textio

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path"
	"strings"

	"github.com/colcache/colcache/internal/format/inflate"
)

// The marks of a zip's records.
const (
	zipEntry      = "PK\x03\x04"
	zipDescriptor = "PK\x07\x08"
	zipDirectory  = "PK\x01\x02"
	zipEnd        = "PK\x05\x06"
)

// zipFile reads the one file of a zip from front to back. archive/zip starts from the end, which a stream lacks.
type zipFile struct {
	src     *bufio.Reader
	inflate *inflate.Reader // of the latest entry that needed one
	name    string          // of the file, once it has been met

	// These belong to the open entry, if body is not nil.
	body           io.Reader
	skipped        bool
	described      bool // its checksum follows its data
	sum, wantedSum uint32
	size           int64
}

func openZip(r *Reader) (io.Reader, error) {
	if err := r.need(smallWindow); err != nil {
		return nil, err
	}
	z := &zipFile{src: r.packed, inflate: new(inflate.Reader)}
	r.recycle = func() { z.inflate.Close() }
	return z, nil
}

func (z *zipFile) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if z.body == nil {
			err = z.next()
			continue
		}
		n, err = z.body.Read(p)
		z.sum, z.size = crc32.Update(z.sum, crc32.IEEETable, p[:n]), z.size+int64(n)
		if z.skipped {
			n = 0
			if z.size > MaxWindow {
				return 0, errors.New("its hidden entries are too large")
			}
		}
		if errors.Is(err, io.EOF) {
			z.body, err = nil, midway(z.check())
		}
	}
	return n, err
}

// next opens the next entry, or gives io.EOF after the last.
func (z *zipFile) next() error {
	switch mark, err := z.src.Peek(4); {
	case err != nil:
		return midway(err)
	case string(mark) == zipEntry:
		return midway(z.begin())
	case string(mark) == zipDirectory || string(mark) == zipEnd:
		return z.end()
	}
	return zip.ErrFormat
}

func (z *zipFile) begin() error {
	const encrypted, described = 1, 8
	var h struct {
		_                      [6]byte
		Flags, Method          uint16
		_, Sum, Packed, _      uint32
		NameBytes, ExtrasBytes uint16
	}
	if err := binary.Read(z.src, binary.LittleEndian, &h); err != nil {
		return err
	}
	rest := make([]byte, int(h.NameBytes)+int(h.ExtrasBytes))
	if _, err := io.ReadFull(z.src, rest); err != nil {
		return err
	}
	name := string(rest[:h.NameBytes])
	z.sum, z.size, z.wantedSum, z.described = 0, 0, h.Sum, h.Flags&described != 0
	// Folders, and what the Finder adds, are not files to whoever made the zip.
	z.skipped = strings.HasSuffix(name, "/") || strings.HasPrefix(name, "__MACOSX/") || path.Base(name) == ".DS_Store"
	switch {
	case name == "[Content_Types].xml" || name == "mimetype":
		return &Error{"this zip is a document of Excel or the like, not text"}
	case z.name != "" && !z.skipped:
		return &Error{fmt.Sprintf("this zip holds several files, such as %.100q and %.100q; only a zip of one file is read", z.name, name)}
	case h.Flags&encrypted != 0:
		return &Error{fmt.Sprintf("%.100q in this zip is encrypted", name)}
	case !z.skipped:
		z.name = name
	}
	switch {
	case h.Method == zip.Deflate:
		z.inflate.Close()
		z.inflate = inflate.NewReader(z.src, inflate.Bare{})
		z.body = z.inflate
	case h.Method != zip.Store:
		return &Error{fmt.Sprintf("%.100q in this zip is packed by method %d; only deflate is read", name, h.Method)}
	case z.described:
		z.body = untilDescriptor{z}
	case h.Packed == math.MaxUint32:
		z.body = io.LimitReader(z.src, longSize(rest[h.NameBytes:]))
	default:
		z.body = io.LimitReader(z.src, int64(h.Packed))
	}
	return nil
}

// longSize finds the size of a stored entry in its extra fields.
func longSize(extras []byte) int64 {
	const zip64 = 1
	for le := binary.LittleEndian; len(extras) >= 12; extras = extras[min(len(extras), 4+int(le.Uint16(extras[2:]))):] {
		if le.Uint16(extras) == zip64 {
			return int64(le.Uint64(extras[4:]))
		}
	}
	return 0
}

// untilDescriptor reads a stored entry whose size only follows it.
type untilDescriptor struct{ *zipFile }

func (u untilDescriptor) Read(p []byte) (int, error) {
	const look = 12
	ahead, err := u.src.Peek(min(len(p), 4096) + look)
	if len(ahead) <= look {
		return 0, midway(err)
	}
	if le := binary.LittleEndian; string(ahead[:4]) == zipDescriptor && le.Uint32(ahead[4:]) == u.sum && le.Uint32(ahead[8:]) == uint32(u.size) {
		return 0, io.EOF
	}
	n := len(ahead) - look
	if at := bytes.Index(ahead[1:], []byte(zipDescriptor)); at >= 0 {
		n = min(n, at+1)
	}
	return u.src.Read(p[:n])
}

// check follows an entry's data. A descriptor may lack its mark, and has two sizes of 4 bytes each or of 8.
func (z *zipFile) check() error {
	if z.described {
		ahead, err := z.src.Peek(28)
		if err != nil {
			return err
		}
		after := bytes.TrimPrefix(ahead, []byte(zipDescriptor))
		z.wantedSum = binary.LittleEndian.Uint32(after)
		if magic(zipEntry, zipDirectory)(after[20:]) {
			after = after[8:]
		}
		_, _ = z.src.Discard(len(ahead) - len(after) + 12) // they have been seen
	}
	if z.sum != z.wantedSum {
		return zip.ErrChecksum
	}
	return nil
}

// end gives io.EOF if the rest is a whole directory.
func (z *zipFile) end() error {
	const endBytes = 22
	rest, err := z.src.Peek(z.src.Size())
	switch at := bytes.LastIndex(rest, []byte(zipEnd)); {
	case err == nil || bytes.Contains(rest, []byte(zipEntry)):
		return &Error{"more follows this zip's directory, as if it held several files"}
	case at < 0 || len(rest)-at < endBytes:
		return midway(err)
	}
	return err
}
