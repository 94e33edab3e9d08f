// Package opentable holds what the Iceberg and Delta readers share.
package opentable

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/objstore"
)

// ParallelReads bounds how many metadata files of one table are fetched at once.
const ParallelReads = 8

// Damaged keeps a table's missing file from passing for a missing table.
func Damaged(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("a file of the table is missing: " + err.Error())
	}
	return err
}

// Read gives length bytes of an object from offset.
func Read(ctx context.Context, files lake.Files, object objstore.Object, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > object.Size-offset {
		return nil, fmt.Errorf("%s has %d bytes, too few for %d at offset %d", object.Key, object.Size, length, offset)
	}
	content := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(files.Open(ctx, object), offset, length), content); err != nil {
		return nil, fmt.Errorf("reading %s: %w", object.Key, err)
	}
	return content, nil
}

// Digest is a short stand-in for a list of strings.
func Digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// StoredColumns gives the top-level columns of the Parquet file at key, with their field ids.
func StoredColumns(ctx context.Context, files lake.Files, key string) ([]arrow.Field, error) {
	object, err := files.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	var schema *arrow.Schema
	err = Guarded(func() error {
		reader, err := file.NewParquetReader(io.NewSectionReader(files.Open(ctx, object), 0, object.Size))
		if err == nil {
			schema, err = pqarrow.FromParquet(reader.MetaData().Schema, nil, nil)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return schema.Fields(), nil
}

// Guarded turns a decoder's panic on damaged input into an error.
func Guarded(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged: %v", cause)
		}
	}()
	return decode()
}
