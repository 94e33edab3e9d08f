// Package columnizer turns a stream of text into Parquet column chunks and a manifest.
package columnizer

import (
	"context"
	"errors"
	"io"

	"github.com/colcache/colcache/internal/schema"
)

// EncoderVersion changes whenever the same source and plan would give other bytes.
const EncoderVersion = 1

// Options configure a Columnizer.
type Options struct {
	Workers     int
	MemoryLimit int64
	GroupBytes  int64
}

// Columnizer converts sources.
type Columnizer struct{}

// Sink receives each row group's chunks, in order.
type Sink func(group int, chunks [][]byte) error

// InputError says that a source's bytes are at fault.
type InputError struct {
	Line    int64
	Column  string
	Message string
	Misfit  bool
}

func (e *InputError) Error() string { return e.Message }

func New(Options) *Columnizer { return &Columnizer{} }
func (c *Columnizer) Sample(ctx context.Context, key string, src io.ReaderAt, size int64, rule schema.Rule) (schema.Profile, error) {
	return schema.Profile{}, errors.ErrUnsupported
}
func (c *Columnizer) Survey(ctx context.Context, key string, src io.Reader, rule schema.Rule) (schema.Profile, error) {
	return schema.Profile{}, errors.ErrUnsupported
}
func (c *Columnizer) Convert(ctx context.Context, src io.Reader, plan schema.Plan, sink Sink, idle func() bool) (Manifest, error) {
	return Manifest{}, errors.ErrUnsupported
}
func (c *Columnizer) Rebuild(ctx context.Context, text io.Reader, plan schema.Plan, group Group) ([][]byte, error) {
	return nil, errors.ErrUnsupported
}
