package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/colcache/colcache/internal/report"
)

type explainCommand struct {
	Path string `arg:"" help:"A file or directory inside a mount."`
	JSON bool   `help:"Print one line of JSON for each source."`
}

func (c *explainCommand) Run(ctx context.Context) error {
	client, path, err := connect(c.Path)
	if err != nil {
		return err
	}
	explanations, err := client.Explain(ctx, path)
	if err != nil {
		return err
	}
	if len(explanations) == 0 {
		return fmt.Errorf("%s holds no source that has a twin", c.Path)
	}
	for i, explanation := range explanations {
		if i > 0 && !c.JSON {
			fmt.Println()
		}
		if c.JSON {
			err = json.NewEncoder(os.Stdout).Encode(explanation)
		} else {
			_, err = fmt.Print(explanationText(explanation))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func explanationText(e report.Explanation) string {
	var page page
	for _, fact := range [][2]string{{"Source", e.Source}, {"Twin", e.Twin}, {"Rule", e.Rule}, {"Error", e.Error}} {
		if fact[1] != "" {
			page.row(fact[0], fact[1])
		}
	}
	if e.Rows > 0 {
		page.row("Rows", humanize.Comma(e.Rows))
	}
	if e.NulledValues > 0 || e.SkippedRows > 0 {
		page.row("Bad rows", fmt.Sprintf("%d values nulled, %d rows skipped", e.NulledValues, e.SkippedRows))
	}
	for _, note := range e.Notes {
		page.row("Note", note)
	}
	if len(e.Dialect) > 0 {
		page.section("SETTING", "VALUE", "WHY")
	}
	for _, setting := range e.Dialect {
		page.row(setting.Key, setting.Value, setting.Why)
	}
	if len(e.Columns) > 0 {
		page.section("COLUMN", "TYPE", "WHY")
	}
	for _, column := range e.Columns {
		page.row(column.Name, column.Type, column.Why)
	}
	if len(e.Files) > 0 {
		page.section("COLUMN FILE", "SIZE", "CACHED IN")
	}
	for _, file := range e.Files {
		page.row(file.Column, bytesText(file.Bytes), cmp.Or(strings.Join(file.Tiers, ", "), "no tier"))
	}
	return page.String()
}
