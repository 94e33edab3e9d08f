package view

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/lake"
	"github.com/colcache/colcache/internal/lake/delta"
	"github.com/colcache/colcache/internal/lake/hudi"
	"github.com/colcache/colcache/internal/lake/iceberg"
	"github.com/colcache/colcache/internal/laketree"
	"github.com/colcache/colcache/internal/schema"
)

// lakeFormats has Iceberg last: a Delta or Hudi table may keep Iceberg metadata too, which lags behind its own.
func lakeFormats() []laketree.Format {
	return []laketree.Format{
		{Name: "Delta", Marker: "_delta_log", Open: delta.Open},
		{Name: "Hudi", Marker: ".hoodie", Open: hudi.Open},
		icebergFormat(""),
	}
}

func icebergFormat(metadataKey string) laketree.Format {
	return laketree.Format{Name: "Iceberg", Marker: "metadata", Open: func(ctx context.Context, files lake.Files, dir string) (lake.Table, error) {
		return iceberg.Open(ctx, files, dir, metadataKey)
	}}
}

// pinnedTables gives the tables whose metadata file a rule names, by directory. The first rule applies.
func pinnedTables(rules []schema.Rule) map[string]laketree.Format {
	pinned := map[string]laketree.Format{}
	for _, rule := range slices.Backward(rules) {
		if rule.Metadata != "" {
			dir := strings.TrimPrefix(path.Join("/", rule.Path), "/")
			pinned[dir] = icebergFormat(path.Join(dir, rule.Metadata))
		}
	}
	return pinned
}

func textRules(rules []schema.Rule) []schema.Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(rule schema.Rule) bool { return rule.Metadata != "" })
}
