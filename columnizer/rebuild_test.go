package columnizer_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/format/schema"
	"github.com/colcache/colcache/internal/format/values"
	"github.com/colcache/colcache/internal/testkit/packed"
)

func TestEachGroupIsRebuiltFromItsOwnRange(t *testing.T) {
	const groupBytes = 300_000
	random := rand.New(rand.NewPCG(1, 1))
	texts := map[string]string{}
	for name, form := range map[string][3]string{
		"a.csv":  {"\ufeffid,note\r\n", "%d,\"%x\n\"\r\n", ""},
		"a.json": {"[\n", "{\"id\":%d,\"note\":\"%x\"},\n", "{\"id\":0}]"},
	} {
		var rows strings.Builder
		for rows.Len() < 5*groupBytes+1000 {
			fmt.Fprintf(&rows, form[1], rows.Len(), random.Uint64())
		}
		text := form[0] + rows.String() + form[2]
		texts[name] = text
		for _, codec := range packed.Codecs[:2] {
			texts[name+codec.Ending] = string(codec.Pack(text[:700_000])) + string(codec.Pack(text[700_000:]))
		}
	}
	c := columnizer.New(columnizer.Options{GroupBytes: groupBytes})
	for name, source := range texts {
		w, err := convert(t, c, name, []byte(source), schema.Rule{})
		if err != nil {
			t.Fatal(name, err)
		}
		open := func(int64) io.ReadCloser { return io.NopCloser(strings.NewReader(source)) }
		pack := columnizer.Pack{Plan: w.plan, Constants: 1, Members: []columnizer.Member{{Plan: throughJSON(t, &w.plan), Open: open, Constants: []*string{&name}}}}
		pack.Plan.Columns = append(throughJSON(t, w.plan.Columns), schema.Field{Name: "key", Type: values.Type{Kind: values.Text}})
		ofPack, err := c.ConvertPack(t.Context(), pack, func(int, [][]byte) error { return nil }, nil)
		if err != nil || len(ofPack.Groups) < 5 || len(ofPack.Groups) != len(w.manifest.Groups) {
			t.Fatal(name, err)
		}
		for i, group := range throughJSON(t, w.manifest.Groups) {
			offset, length := group.SourceRange()
			if _, err := c.Rebuild(t.Context(), strings.NewReader(source[offset:][:length]), w.plan, group); err != nil || int(length) > len(source)/3 {
				t.Errorf("%s, group %d, from %d of %d bytes: %v", name, i, length, len(source), err)
			}
			offset, length = ofPack.Groups[i].SourceRange()
			own := []byte(source[offset:][:length])
			if _, err := c.RebuildPack(t.Context(), bytes.NewReader(own), pack, ofPack.Groups[i]); err != nil || int(length) > len(source)/3 {
				t.Errorf("%s in a pack, group %d, from %d of %d bytes: %v", name, i, length, len(source), err)
			}
			if _, err := c.RebuildPack(t.Context(), bytes.NewReader(own[:length/8]), pack, ofPack.Groups[i]); err == nil && i < 5 {
				t.Errorf("%s in a pack: an eighth of group %d passed for it", name, i)
			}
		}
	}
}
