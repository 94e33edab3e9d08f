package delta

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"path"
	"strings"

	"github.com/google/uuid"

	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/opentable"
)

const (
	z85Digits     = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	z85UUIDLength = 20
	firstOffset   = 1 // a file of vectors begins with a version byte
)

// deletionVector says where a file's deleted rows are listed.
type deletionVector struct {
	StorageType    string
	PathOrInlineDv string
	Offset         int64
	SizeInBytes    int64
	Cardinality    int64
}

// id is "" for no vector, which some checkpoints spell as one with empty fields.
func (v *deletionVector) id() string {
	if v == nil || *v == (deletionVector{}) {
		return ""
	}
	return fmt.Sprintf("%s%s@%d", v.StorageType, v.PathOrInlineDv, v.Offset)
}

func (t *deltaTable) vectorLoader(dataKey string, v *deletionVector) (func(context.Context) (lake.Positions, error), error) {
	if v.StorageType == "i" {
		return func(context.Context) (lake.Positions, error) {
			vector, err := decodeZ85(v.PathOrInlineDv)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", dataKey, err)
			}
			positions, err := opentable.DecodeVector(vector, v.Cardinality)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", dataKey, err)
			}
			return positions, nil
		}, nil
	}
	key, err := t.vectorKey(v)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (lake.Positions, error) {
		return opentable.ReadVector(ctx, t.files, key, max(v.Offset, firstOffset), v.SizeInBytes+opentable.VectorFrame, v.Cardinality)
	}, nil
}

func (t *deltaTable) vectorKey(v *deletionVector) (string, error) {
	switch v.StorageType {
	case "p":
		return t.keyOf(t.dir, v.PathOrInlineDv)
	case "u":
		split := max(0, len(v.PathOrInlineDv)-z85UUIDLength)
		raw, err := decodeZ85(v.PathOrInlineDv[split:])
		if err != nil {
			return "", err
		}
		id, err := uuid.FromBytes(raw)
		if err != nil {
			return "", fmt.Errorf("deletion vector %q: %w", v.PathOrInlineDv, err)
		}
		return t.keyOf(path.Join(t.dir, v.PathOrInlineDv[:split]), "deletion_vector_"+id.String()+".bin")
	}
	return "", fmt.Errorf("the deletion vector storage type %q is not supported", v.StorageType)
}

func decodeZ85(text string) ([]byte, error) {
	if len(text)%5 != 0 {
		return nil, fmt.Errorf("a deletion vector has %d Z85 digits, which is no multiple of 5", len(text))
	}
	decoded := make([]byte, 0, len(text)/5*4)
	for ; text != ""; text = text[5:] {
		var word uint64
		for i := range 5 {
			digit := strings.IndexByte(z85Digits, text[i])
			if word = word*85 + uint64(digit); digit < 0 || word > math.MaxUint32 {
				return nil, fmt.Errorf("a deletion vector has %q, which is not Z85", text[:5])
			}
		}
		decoded = binary.BigEndian.AppendUint32(decoded, uint32(word))
	}
	return decoded, nil
}
