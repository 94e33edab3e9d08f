package inflate

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	otherflate "github.com/klauspost/compress/flate"
)

// sample mixes rows, noise, short repeats, far repeats, and bytes so skewed that some get the longest codes.
func sample(random *rand.Rand, size int) (text []byte) {
	for len(text) < size {
		kind, period := random.IntN(5), 1+random.IntN(40)
		for end := len(text) + random.IntN(size/2+2); len(text) < end; {
			switch {
			case kind == 0:
				text = fmt.Appendf(text, "%d,%x,item %d\n", len(text), random.Uint32(), random.IntN(50))
			case kind == 1:
				text = append(text, byte(random.Uint32()))
			case kind == 2 && len(text) >= period:
				text = append(text, text[len(text)-period])
			case kind == 3 && len(text) > 0:
				from := len(text) - 1 - random.IntN(min(len(text), 1<<random.IntN(16)))
				text = append(text, text[from:min(len(text), from+random.IntN(300))]...)
			default:
				text = append(text, byte(8*bits.TrailingZeros32(random.Uint32())+random.IntN(8)))
			}
		}
	}
	return text[:size]
}

type flusher interface {
	io.WriteCloser
	Flush() error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pack writes text at a random level, in pieces that may end their blocks.
func pack(random *rand.Rand, wrapping Wrapping, text []byte) []byte {
	var out bytes.Buffer
	var w flusher
	switch level := random.IntN(12) - 2; {
	case wrapping == Gzip{}:
		zipper := must(gzip.NewWriterLevel(&out, level))
		if w = zipper; random.IntN(2) == 0 {
			zipper.Name, zipper.Comment, zipper.Extra = "a.csv", "b", make([]byte, random.IntN(3000))
		}
	case wrapping == Zlib{}:
		w = must(zlib.NewWriterLevel(&out, level))
	case random.IntN(2) == 0:
		w = must(flate.NewWriter(&out, level))
	default:
		w = must(otherflate.NewWriter(&out, level))
	}
	for len(text) > 0 {
		text = text[must(w.Write(text[:min(len(text), 1+random.IntN(1<<random.IntN(22)))])):]
		if random.IntN(2) == 0 {
			must(0, w.Flush())
		}
	}
	must(0, w.Close())
	return out.Bytes()
}

func unpack(src io.Reader, wrapping Wrapping) ([]byte, error) {
	r := NewReader(src, wrapping)
	defer r.Close()
	return io.ReadAll(r)
}

// agree holds the decoder to compress/flate: the same verdict, the same text, and the same bytes left unread.
func agree(t *testing.T, stream []byte) {
	t.Helper()
	theirs := bytes.NewReader(stream)
	want, wantErr := io.ReadAll(flate.NewReader(theirs))
	for _, src := range []io.Reader{bytes.NewReader(stream), iotest.OneByteReader(bytes.NewReader(stream))} {
		ours := bufio.NewReader(src)
		got, err := unpack(ours, Bare{})
		shared := min(len(got), len(want))
		if (err == nil) != (wantErr == nil) || !bytes.Equal(got[:shared], want[:shared]) ||
			err == nil && (len(got) != len(want) || len(must(io.ReadAll(ours))) != theirs.Len()) {
			t.Fatalf("%d bytes and %v, want %d and %v, of %.200x", len(got), err, len(want), wantErr, stream)
		}
	}
}

func TestValidAndDamagedStreamsReadAsInTheStandardLibrary(t *testing.T) {
	onEveryLoop(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 1))
		for range 120 {
			stream := append(pack(random, Bare{}, sample(random, random.IntN(1<<random.IntN(20)))), "what follows"...)
			agree(t, stream)
			for range min(40, 100_000/len(stream)) {
				damaged := slices.Clone(stream)
				damaged[random.IntN(min(len(stream), 1<<random.IntN(20)))] ^= 1 << random.IntN(8)
				agree(t, damaged)
				agree(t, stream[:random.IntN(len(stream))])
			}
		}
	})
}

type bitWriter struct {
	bytes []byte
	count int
}

func (w *bitWriter) put(value, count int) {
	for i := range count {
		if w.count%8 == 0 {
			w.bytes = append(w.bytes, 0)
		}
		w.bytes[w.count/8] |= byte(value>>i&1) << (w.count % 8)
		w.count++
	}
}

// randomCode writes the lengths of a whole code that is often as deep as can be, and gives a writer of its symbols.
func (w *bitWriter) randomCode(random *rand.Rand, count int) func(symbol int) {
	lengths := []uint8{0}
	for len(lengths) < count {
		if i := max(random.IntN(len(lengths)), random.IntN(2)*(len(lengths)-1)); lengths[i] < longestCode {
			lengths[i]++
			lengths = append(lengths, lengths[i])
		}
	}
	random.Shuffle(count, func(i, j int) { lengths[i], lengths[j] = lengths[j], lengths[i] })
	c, _ := newCode(lengths)
	var words []int
	for _, length := range lengths {
		w.put(int(bits.Reverse8(length)>>4), 4)
		words = append(words, c.assign(length))
	}
	return func(symbol int) { w.put(words[symbol], int(lengths[symbol])) }
}

// No compressor gives its longest codes to symbols that it uses all the time.
func TestCodesOfEveryShape(t *testing.T) {
	onEveryLoop(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(2, 2))
		for range 40 {
			var w bitWriter
			w.put(0b101, 3)
			w.put(usedSymbols-257, 5)
			w.put(usedDistances-1, 5)
			w.put(15, 4)
			w.put(0, 9)
			for range 16 {
				w.put(4, 3)
			}
			symbol, distance := w.randomCode(random, usedSymbols), w.randomCode(random, usedDistances)
			for i := range 6000 {
				if i < 4 || random.IntN(2) == 0 {
					symbol(random.IntN(endSymbol))
					continue
				}
				length, far := random.IntN(29), random.IntN(min(usedDistances, 2*bits.Len(uint(i))-2+i/4000*usedDistances))
				symbol(endSymbol + 1 + length)
				w.put(random.Int(), max(0, length%28/4-1))
				distance(far)
				w.put(random.Int(), max(0, far/2-1))
			}
			symbol(endSymbol)
			must(unpack(bytes.NewReader(w.bytes), Bare{}))
			agree(t, w.bytes)
		}
	})
}

func TestWrappingsKeepEveryCheck(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, wrapping := range []Wrapping{Gzip{}, Zlib{}} {
		for range 6 {
			text := sample(random, 600)
			first := pack(random, wrapping, text[:300])
			file := slices.Concat(first, pack(random, wrapping, text[300:]))
			if got, err := unpack(bytes.NewReader(file), wrapping); err != nil || !bytes.Equal(got, text) {
				t.Fatalf("%T: %d bytes, %v", wrapping, len(got), err)
			}
			for i := range file {
				got, err := unpack(bytes.NewReader(file[:i]), wrapping)
				if !bytes.HasPrefix(text, got) || errors.Is(err, io.ErrUnexpectedEOF) == (i == len(first)) {
					t.Fatalf("%T cut to %d of %d: %d bytes, %v", wrapping, i, len(file), len(got), err)
				}
				file[i] ^= 4
				got, err = unpack(bytes.NewReader(file), wrapping)
				if file[i] ^= 4; err == nil && (!bytes.Equal(got, text) || i >= len(file)-4) {
					t.Fatalf("%T: damage at %d of %d passes", wrapping, i, len(file))
				}
			}
			for _, rest := range []string{"\x00", "\n", "more than a header's bytes"} {
				if _, err := unpack(strings.NewReader(string(file)+rest), wrapping); err == nil {
					t.Errorf("%T: %q after the end passes", wrapping, rest)
				}
			}
			failure := fmt.Errorf("lost: %w", io.EOF)
			if _, err := unpack(io.MultiReader(bytes.NewReader(file), iotest.ErrReader(failure)), wrapping); !errors.Is(err, failure) {
				t.Errorf("%T: a source's failure gave %v", wrapping, err)
			}
		}
	}
}

func TestGzipHeaderSumIsChecked(t *testing.T) {
	header := []byte("\x1f\x8b\x08\x0a\x00\x00\x00\x00\x00\x03name\x00")
	for wrong, want := range []error{nil, ErrHeader} {
		file := binary.LittleEndian.AppendUint16(slices.Clone(header), uint16(crc32.ChecksumIEEE(header))+uint16(wrong))
		if _, err := unpack(bytes.NewReader(slices.Concat(file, []byte{3}, make([]byte, 9))), Gzip{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAMatchCannotReachTheStreamBefore(t *testing.T) {
	onEveryLoop(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(4, 4))
		text := bytes.Repeat([]byte("some text "), 20)
		var second bytes.Buffer
		w := must(flate.NewWriterDict(&second, 9, text))
		must(w.Write(text))
		must(0, w.Close())
		file := slices.Concat(pack(random, Zlib{}, text), []byte("x\x9c"), second.Bytes(), make([]byte, 100))
		if _, err := unpack(bytes.NewReader(file), Zlib{}); !errors.Is(err, ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	})
}

func readSpan(file []byte, wrapping Wrapping, span Span, end int64) []byte {
	r := NewReader(bytes.NewReader(file[span.Start:span.End]), wrapping)
	defer r.Close()
	must(0, r.Restart(span.State))
	return must(io.ReadAll(io.LimitReader(r, end-span.Text)))
}

func TestEverySpanGivesItsText(t *testing.T) {
	const every = 150_000
	random := rand.New(rand.NewPCG(5, 5))
	for i := range 10 {
		wrapping, text := []Wrapping{Gzip{}, Zlib{}}[i%2], sample(random, 1<<20)
		var file []byte
		for member := range slices.Chunk(text, []int{batchBytes, 65280, 400_000, 1 << 20, 1 << 20}[i/2]) {
			file = append(file, pack(random, wrapping, member)...)
		}
		r := NewReader(iotest.HalfReader(bytes.NewReader(file)), wrapping)
		index := r.Index(every)
		must(io.Copy(io.Discard, r))
		r.Close()
		for start := int64(0); start < int64(len(text)); start += every {
			end := min(start+every, int64(len(text)))
			span := index.Span(start, end)
			if span.Text > start || span.Text < start-batchBytes-spillBytes || !bytes.Equal(readSpan(file, wrapping, span, end), text[span.Text:end]) {
				t.Fatalf("file %d: the text from %d is not that of the span from %d", i, start, span.Text)
			}
		}
	}
}

// The file is the length of a State in two bytes, that State, and a gzip member from there to its end.
func TestVersion1RestartPointOpens(t *testing.T) {
	stored := must(os.ReadFile("testdata/restart.v1"))
	size := 2 + int(binary.LittleEndian.Uint16(stored))
	r := NewReader(bytes.NewReader(stored[size:]), Gzip{})
	defer r.Close()
	must(0, r.Restart(stored[2:size]))
	if text, err := io.ReadAll(r); err != nil || !bytes.HasSuffix(text, []byte("\n8,row 4\n")) {
		t.Errorf("%d bytes, %v", len(text), err)
	}
	stored[2]++
	if err := NewReader(bytes.NewReader(stored[size:]), Gzip{}).Restart(stored[2:size]); err == nil {
		t.Error("a later version is believed")
	}
}

func FuzzInflate(f *testing.F) {
	random := rand.New(rand.NewPCG(6, 6))
	for range 30 {
		f.Add(pack(random, Bare{}, sample(random, random.IntN(2000))))
	}
	f.Fuzz(agree)
}

// A look-up takes more bits than its code has, and the zeros after a span can pass for a second literal.
func TestASpanGivesTheLastByteOfABatch(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	text := make([]byte, 100*batchBytes)
	for i := range text {
		text[i] = byte(random.ExpFloat64() * 12)
	}
	var file bytes.Buffer
	w := must(gzip.NewWriterLevel(&file, gzip.HuffmanOnly))
	must(w.Write(text))
	must(0, w.Close())
	r := NewReader(bytes.NewReader(file.Bytes()), Gzip{})
	defer r.Close()
	index := r.Index(batchBytes)
	must(io.Copy(io.Discard, r))
	for _, batch := range index.batches {
		span := index.Span(batch.text-1, batch.text)
		if got := readSpan(file.Bytes(), Gzip{}, span, batch.text); !bytes.Equal(got, text[span.Text:batch.text]) {
			t.Errorf("the span that ends at %d gives %d of its %d bytes", batch.text, len(got), batch.text-span.Text)
		}
	}
}
