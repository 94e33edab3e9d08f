package inflate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
)

// stateVersion is the first byte of a Span's State. The rest is a bare stream of a storedState, and then the window.
const stateVersion = 1

var errState = errors.New("a restart point is damaged or of an unknown format")

type storedState struct {
	Bit      uint8 // the next one of the span's first byte
	Progress progress
}

// Span is a range of a source that can be decoded alone.
type Span struct {
	Start, End int64
	// Text is the offset of the first byte that it gives.
	Text int64
	// State is empty at the start of the source.
	State []byte
}

// Index holds the places at which a Reader's work can be taken up again.
type Index struct {
	every    int64
	restarts []Span // with no End
	batches  []batchEnd
}

type batchEnd struct{ text, source int64 }

// Index keeps a restart point shortly before each multiple of every bytes of text. It comes before the first Read.
func (r *Reader) Index(every int64) *Index {
	r.index = &Index{every: every, restarts: []Span{{}}}
	return r.index
}

func (x *Index) beforeBatch(r *Reader) {
	text := r.dropped + int64(r.end)
	if x == nil || text == 0 || text/x.every == (text+batchBytes+spillBytes)/x.every {
		return
	}
	state := bytes.NewBuffer([]byte{stateVersion})
	// The level is valid, and a buffer takes every write.
	w, _ := flate.NewWriter(state, flate.DefaultCompression)
	_ = binary.Write(w, binary.LittleEndian, storedState{uint8(r.bit % 8), r.progress})
	_, _ = w.Write(r.text[r.floor:r.end])
	_ = w.Close()
	x.restarts = append(x.restarts, Span{Start: r.passed + int64(r.bit/8), Text: text, State: state.Bytes()})
}

func (x *Index) afterBatch(r *Reader) {
	if x != nil {
		x.batches = append(x.batches, batchEnd{r.dropped + int64(r.end), r.passed + int64(r.bit+7)/8})
	}
}

// Span gives a range of the source that holds the text from start to end. All the source has been read.
func (x *Index) Span(start, end int64) Span {
	after, _ := slices.BinarySearchFunc(x.restarts, start+1, func(s Span, text int64) int { return cmp.Compare(s.Text, text) })
	// A span may not give its last batch's last byte, which is looked up together with the bits after it.
	last, _ := slices.BinarySearchFunc(x.batches, end+1, func(b batchEnd, text int64) int { return cmp.Compare(b.text, text) })
	span := x.restarts[after-1]
	span.End = x.batches[min(last, len(x.batches)-1)].source
	return span
}

// Restart tells a Reader, before the first Read, that its source is a Span with this State.
func (r *Reader) Restart(state []byte) error {
	if len(state) == 0 {
		return nil
	}
	packed := NewReader(bytes.NewReader(state[1:]), Bare{})
	defer packed.Close()
	var stored storedState
	err := binary.Read(packed, binary.LittleEndian, &stored)
	window, windowErr := io.ReadAll(io.LimitReader(packed, windowBytes))
	r.progress, r.codes = stored.Progress, &r.own
	if state[0] != stateVersion || err != nil || windowErr != nil || stored.Bit > 7 || r.Phase == inCoded && !r.own.build(&r.Lengths) {
		r.err = errState
		return r.err
	}
	r.end = copy(r.text[:], window)
	r.next, r.summed, r.bit = r.end, r.end, int(stored.Bit)
	r.err = r.unlessCut(r.refill())
	return r.err
}
