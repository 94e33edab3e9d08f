// Package columnizer turns a stream of text into Parquet column chunks and a manifest.
package columnizer

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/colcache/colcache/internal/format/csvscan"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/shred"
	"github.com/colcache/colcache/internal/format/textio"
	"github.com/colcache/colcache/internal/twin/pages"
)

// EncoderVersion changes whenever the same source and plan would give other bytes.
// It is the same on amd64 and arm64; other builds compress differently, and so have their own.
const EncoderVersion = 3 + 1000*pages.PortableCompressor

const (
	groupBytes = 32 << 20
	// A table with more leaves than this has groups of twice the size, to keep its footer small.
	wideLeaves = 500
)

// The shares of Options.MemoryLimit.
const (
	// TextPercent is for row groups in flight, of which there is at least one.
	TextPercent = 25
	// UnpackPercent is for decoders, and for heads that are long.
	UnpackPercent = 8
)

// Options configure a Columnizer. The zero value is a good one.
type Options struct {
	// Workers is how many row groups are encoded at once; 0 means one for each CPU.
	Workers int
	// MemoryLimit is the process's, of which the columnizer takes its shares; 0 means none.
	MemoryLimit int64
	// Overdraft, of weight 1, is held by the one piece of work in the process that is past its share. It may be nil.
	Overdraft *semaphore.Weighted
	// GroupBytes is the text in a row group, for tests; 0 means the default. It changes the output.
	GroupBytes int64
}

// Columnizer converts sources. All its concurrent calls share its workers and its memory.
type Columnizer struct {
	groupBytes  int
	memoryLimit int64
	workers     *workers
	buffers     *buffers
}

// New returns a Columnizer. A process needs only one.
func New(o Options) *Columnizer {
	count := max(1, cmp.Or(o.Workers, runtime.GOMAXPROCS(0)))
	limit := cmp.Or(o.MemoryLimit, 1<<40)
	text := min(int64(count+2)*groupBytes, max(limit*TextPercent/100, 1))
	return &Columnizer{
		groupBytes: int(o.GroupBytes), memoryLimit: o.MemoryLimit, workers: newWorkers(count),
		buffers: newBuffers(count, text, limit*UnpackPercent/100, max(limit/2, groupBytes), o.Overdraft),
	}
}

func (c *Columnizer) groupSize(leaves int) int {
	if leaves > wideLeaves {
		return cmp.Or(c.groupBytes, 2*groupBytes)
	}
	return cmp.Or(c.groupBytes, groupBytes)
}

// groupsInFlight is how many groups of a size one conversion may hold.
func (c *Columnizer) groupsInFlight(size int) int {
	count := min(cap(c.workers.slots)+1, max(2, int(c.buffers.size)/size))
	if size > groupBytes && c.memoryLimit > 0 {
		// With its encoder a wide group takes three times its text, and such groups get half the memory.
		count = min(count, max(1, int(c.memoryLimit)/(6*size)))
	}
	return count
}

// InputError says that a source's bytes are at fault: they are malformed, or past a limit.
// The errors of a reader, a sink or a context are returned as they are.
type InputError struct {
	Line    int64 // from 1, or 0 if it is unknown
	Column  string
	Message string
	// Misfit says that a plan made from all the source's bytes, and a table that absorbs them, may take these.
	Misfit bool

	suspects schema.Suspects
	header   *shred.Header
}

func (e *InputError) Error() string {
	switch {
	case e.Line > 0 && e.Column != "":
		return fmt.Sprintf("line %d, column %q: %s", e.Line, e.Column, e.Message)
	case e.Line > 0:
		return fmt.Sprintf("line %d: %s", e.Line, e.Message)
	}
	return e.Message
}

// blame turns a fault in text that comes after the given lines into an *InputError.
func blame(err error, linesBefore int64) error {
	if e, ok := errors.AsType[*shred.Error](err); ok {
		return &InputError{Line: linesBefore + e.Line, Column: e.Column, Message: e.Message, Misfit: e.Misfit, suspects: e.Suspects, header: e.Header}
	}
	if e, ok := errors.AsType[*textio.Error](err); ok {
		return &InputError{Message: e.Message}
	}
	if e, ok := errors.AsType[*csvscan.Error](err); ok {
		return &InputError{Line: e.Line, Message: e.Message}
	}
	return err
}
