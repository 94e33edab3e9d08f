package datafile

import (
	"context"

	"github.com/apache/thrift/lib/go/thrift"
)

// PageField is a field of a Parquet page's header, by its Thrift id and that of the struct around it.
type PageField struct{ Struct, ID int16 }

// The fields that every kind of page has.
var (
	PageKind     = PageField{ID: 1}
	PageUnpacked = PageField{ID: 2}
	PageSize     = PageField{ID: 3}
	PageChecksum = PageField{ID: 4}
)

// The values of PageKind.
const PageV1, DictionaryPage, PageV2 = 0, 2, 3

// The fields of each kind of page. RepeatsV2 and LevelsV2 are lengths in bytes.
var (
	ValuesV1, EncodingV1                  = PageField{5, 1}, PageField{5, 2}
	LevelsEncodingV1, RepeatsEncodingV1   = PageField{5, 3}, PageField{5, 4}
	DictionaryEntries, DictionaryEncoding = PageField{7, 1}, PageField{7, 2}
	ValuesV2, EncodingV2                  = PageField{8, 1}, PageField{8, 4}
	LevelsV2, RepeatsV2, CompressedV2     = PageField{8, 5}, PageField{8, 6}, PageField{8, 7}
)

// PageHeader has a header's numbers and booleans. arrow-go does not export its own type.
type PageHeader map[PageField]int32

// ReadPageHeader leaves out the page's statistics.
func ReadPageHeader(protocol thrift.TProtocol) (PageHeader, error) {
	header := PageHeader{}
	return header, header.read(protocol, 0)
}

func (h PageHeader) read(protocol thrift.TProtocol, outer int16) error {
	ctx := context.Background()
	_, err := protocol.ReadStructBegin(ctx)
	for err == nil {
		var kind thrift.TType
		var id int16
		switch _, kind, id, err = protocol.ReadFieldBegin(ctx); {
		case err != nil:
		case kind == thrift.STOP:
			return protocol.ReadStructEnd(ctx)
		case kind == thrift.I32:
			h[PageField{outer, id}], err = protocol.ReadI32(ctx)
		case kind == thrift.BOOL:
			var set bool
			h[PageField{outer, id}] = 0
			if set, err = protocol.ReadBool(ctx); set {
				h[PageField{outer, id}] = 1
			}
		case kind == thrift.STRUCT && outer == 0 && id != 0:
			err = h.read(protocol, id)
		default:
			err = protocol.Skip(ctx, kind)
		}
	}
	return err
}
