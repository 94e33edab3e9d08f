package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/opentable"
	"github.com/colcache/colcache/internal/objstore"
)

// action is a line of a commit or a row of a checkpoint, less all that a reader can ignore.
type action struct {
	Add, Remove        *fileAction
	MetaData           *metadata
	Protocol           *protocol
	Sidecar            *struct{ Path string }
	CheckpointMetadata *struct{ Version int64 }
}

type fileAction struct {
	Path            string
	Size            int64
	PartitionValues textMap
	DeletionVector  *deletionVector
}

type metadata struct {
	ID               string
	Format           struct{ Provider string }
	SchemaString     string
	PartitionColumns []string
	Configuration    textMap
}

type protocol struct {
	MinReaderVersion int
	ReaderFeatures   []string
}

// textMap reads a JSON object, or the list of pairs that Arrow makes of a map. Null is "".
type textMap map[string]string

func (m *textMap) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return json.Unmarshal(text, (*map[string]string)(m))
	}
	var pairs []struct{ Key, Value string }
	if err := json.Unmarshal(text, &pairs); err != nil {
		return err
	}
	*m = make(textMap, len(pairs))
	for _, pair := range pairs {
		(*m)[pair.Key] = pair.Value
	}
	return nil
}

// checkpointFields are the columns of a Parquet checkpoint that action holds.
// Its removes are tombstones, which say nothing about live files.
func checkpointFields() []lake.Field {
	text, long := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64
	texts, pairs := arrow.ListOf(text), arrow.MapOf(text, text)
	part := func(name string, dataType arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: dataType, Nullable: true}
	}
	vector := arrow.StructOf(part("storageType", text), part("pathOrInlineDv", text), part("offset", long), part("sizeInBytes", long), part("cardinality", long))
	return []lake.Field{
		{Name: "add", Type: arrow.StructOf(part("path", text), part("size", long), part("partitionValues", pairs), part("deletionVector", vector))},
		{Name: "metaData", Type: arrow.StructOf(part("id", text), part("format", arrow.StructOf(part("provider", text))),
			part("schemaString", text), part("partitionColumns", texts), part("configuration", pairs))},
		{Name: "protocol", Type: arrow.StructOf(part("minReaderVersion", long), part("readerFeatures", texts))},
		{Name: "sidecar", Type: arrow.StructOf(part("path", text))},
		{Name: "checkpointMetadata", Type: arrow.StructOf(part("version", long))},
	}
}

func readActions(ctx context.Context, files lake.Files, object objstore.Object) ([]action, error) {
	var actions []action
	var err error
	if strings.HasSuffix(object.Key, ".json") {
		actions, err = readJSONActions(ctx, files, object)
	} else {
		actions, err = readParquetActions(ctx, files, object)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", object.Key, err)
	}
	return actions, nil
}

func readJSONActions(ctx context.Context, files lake.Files, object objstore.Object) ([]action, error) {
	content, err := opentable.Read(ctx, files, object, 0, object.Size)
	if err != nil {
		return nil, err
	}
	var actions []action
	for decoder := json.NewDecoder(bytes.NewReader(content)); ; {
		var next action
		switch err := decoder.Decode(&next); {
		case err == nil:
			actions = append(actions, next)
		case !errors.Is(err, io.EOF):
			return nil, err
		case len(actions) == 0:
			return nil, errors.New("it is empty")
		default:
			return actions, nil
		}
	}
}

// readParquetActions goes by way of JSON, so that actions have one decoder.
func readParquetActions(ctx context.Context, files lake.Files, object objstore.Object) ([]action, error) {
	var actions []action
	for batch, err := range lake.Scan(ctx, files.Open(ctx, object), object.Size, checkpointFields(), nil) {
		if err != nil {
			return nil, err
		}
		for i, column := range batch.Columns() {
			for row := range column.Len() {
				if column.IsNull(row) {
					continue
				}
				value, err := json.Marshal(column.GetOneForMarshal(row))
				if err != nil {
					return nil, err
				}
				var next action
				if err := json.Unmarshal(fmt.Appendf(nil, "{%q:%s}", batch.ColumnName(i), value), &next); err != nil {
					return nil, err
				}
				actions = append(actions, next)
			}
		}
	}
	return actions, nil
}
