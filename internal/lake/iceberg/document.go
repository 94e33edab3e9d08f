package iceberg

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
)

const (
	newestVersion = 3
	noSnapshot    = -1
)

// document is what a reader needs of a metadata file. iceberg-go's table package
// has the whole of it, but takes 0.2 s to initialise in every process that links it.
type document struct {
	Version     int    `json:"format-version"`
	UUID        string `json:"table-uuid"`
	Location    string `json:"location"`
	UpdatedMs   int64  `json:"last-updated-ms"`
	SchemaID    *int   `json:"current-schema-id"`
	SnapshotID  int64  `json:"current-snapshot-id"`
	Schemas     []*iceberg.Schema
	Specs       []iceberg.PartitionSpec `json:"partition-specs"`
	Snapshots   []snapshotEntry
	Refs        map[string]snapshotEntry
	Properties  map[string]string
	FirstSchema *iceberg.Schema `json:"schema"`         // version 1 may have only this
	FirstSpec   json.RawMessage `json:"partition-spec"` // and this

	nameMapping iceberg.NameMapping
}

type snapshotEntry struct {
	ID           int64    `json:"snapshot-id"`
	Sequence     int64    `json:"sequence-number"`
	TimestampMs  int64    `json:"timestamp-ms"`
	SchemaID     *int     `json:"schema-id"`
	ManifestList string   `json:"manifest-list"`
	Manifests    []string // version 1 may have these instead
	Summary      iceberg.Properties
}

func parseDocument(text []byte) (document, error) {
	d := document{SnapshotID: noSnapshot}
	// The version comes first, since a newer one may be why the rest does not parse.
	var header struct {
		Version int `json:"format-version"`
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return d, err
	}
	if header.Version < 1 || header.Version > newestVersion {
		return d, fmt.Errorf("format-version %d is not supported", header.Version)
	}
	if err := json.Unmarshal(text, &d); err != nil {
		return d, err
	}
	if err := d.adoptFirstForms(); err != nil {
		return d, err
	}
	if mapping, ok := d.Properties["schema.name-mapping.default"]; ok {
		if err := json.Unmarshal([]byte(mapping), &d.nameMapping); err != nil {
			return d, fmt.Errorf("the name mapping: %w", err)
		}
	}
	return d, d.check()
}

func (d *document) adoptFirstForms() error {
	if first := d.FirstSchema; first != nil && (d.SchemaID == nil || len(d.Schemas) == 0) {
		d.SchemaID = &first.ID
		d.Schemas = append(slices.DeleteFunc(d.Schemas, func(s *iceberg.Schema) bool { return s.ID == first.ID }), first)
	}
	if len(d.Specs) > 0 || d.FirstSpec == nil {
		return nil
	}
	return json.Unmarshal(fmt.Appendf(nil, `[{"fields":%s}]`, d.FirstSpec), &d.Specs)
}

// check refuses a file whose damage could pass for an empty or an older table.
func (d *document) check() error {
	switch main, named := d.Refs["main"]; {
	case d.Location == "" || d.SchemaID == nil || slices.Contains(d.Schemas, nil):
		return errors.New("it lacks its location or its schema")
	case d.SnapshotID != noSnapshot && d.snapshot(d.SnapshotID) == nil:
		return fmt.Errorf("it lacks its current snapshot, %d", d.SnapshotID)
	case named && main.ID != d.SnapshotID:
		return fmt.Errorf("its main branch is at snapshot %d, which is not the current one", main.ID)
	}
	return nil
}

// snapshot is nil for an unknown id, and for noSnapshot.
func (d *document) snapshot(id int64) *snapshotEntry {
	if i := slices.IndexFunc(d.Snapshots, func(s snapshotEntry) bool { return s.ID == id }); i >= 0 {
		return &d.Snapshots[i]
	}
	return nil
}
