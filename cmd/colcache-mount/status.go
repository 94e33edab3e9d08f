package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/colcache/colcache/internal/report"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

type statusCommand struct {
	Mountpoint string `arg:"" help:"A mount, or any path inside it."`
	JSON       bool   `help:"Print one line of JSON."`
	Watch      bool   `help:"Print again every second, until interrupted."`
}

func (c *statusCommand) Run(ctx context.Context) error {
	client, _, err := connect(c.Mountpoint)
	if err != nil {
		return err
	}
	for {
		status, err := client.Status(ctx)
		if err == nil {
			err = c.print(status)
		}
		if err != nil || !c.Watch {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
	}
}

func (c *statusCommand) print(status report.Status) error {
	if c.JSON {
		status.Errors = append([]report.Error{}, status.Errors...) // [] and never null
		return json.NewEncoder(os.Stdout).Encode(status)
	}
	text := statusText(status)
	if c.Watch && isTerminal(os.Stdout) {
		text = clearScreen + text
	}
	_, err := fmt.Print(text)
	return err
}

func statusText(status report.Status) string {
	var page page
	work := status.Conversions
	page.row("Source", status.Source)
	page.row("Up", time.Since(status.Started).Round(time.Second).String())
	page.row("Twin reads", hitRate(status.TwinReads, "column chunks"))
	page.row("Source reads", hitRate(status.SourceReads, "blocks"))
	page.row("Conversions", fmt.Sprintf("%d running, %d queued, %d done, %d failed, %d dropped; %d row groups rebuilt",
		work.Running, work.Queued, work.Done, work.Failed, work.Dropped, work.GroupsRebuilt))
	page.row("Bad rows", fmt.Sprintf("%d values nulled, %d rows skipped", work.NulledValues, work.SkippedRows))
	page.section("TIER", "SIZE", "LIMIT", "HITS", "READ", "CORRUPT", "UPLOADS", "LOCATION")
	for _, tier := range status.Tiers {
		limit, uploads := "none", "-"
		if tier.Limit > 0 {
			limit = bytesText(tier.Limit)
		}
		if tier.Name != "local" {
			uploads = fmt.Sprintf("%d queued, %d failed, %d dropped", tier.UploadsQueued, tier.UploadsFailed, tier.UploadsDropped)
		}
		if tier.Down {
			tier.Name += " (down)"
		}
		page.row(tier.Name, bytesText(tier.Bytes), limit, fmt.Sprint(tier.Hits), bytesText(tier.BytesRead), fmt.Sprint(tier.Corrupt), uploads, tier.Location)
	}
	if len(status.Errors) > 0 {
		page.section("TIME", "PATH", "RECENT ERROR")
	}
	for _, failure := range status.Errors {
		page.row(failure.Time.Local().Format(time.DateTime), failure.Path, failure.Message)
	}
	return page.String()
}

func hitRate(reads report.Reads, unit string) string {
	total := reads.Hits + reads.Misses
	if total == 0 {
		return "none"
	}
	return fmt.Sprintf("%.1f%% of %d %s came from a cache", 100*float64(reads.Hits)/float64(total), total, unit)
}

// page lays out sections of aligned columns.
type page struct{ cells strings.Builder }

// row escapes control characters: keys and headers come from the bucket, and must not drive the terminal.
func (p *page) row(cells ...string) {
	for i, cell := range cells {
		if strings.ContainsFunc(cell, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }) {
			cells[i] = strconv.Quote(cell)
		}
	}
	p.cells.WriteString(strings.Join(cells, "\t") + "\n")
}

func (p *page) section(headings ...string) {
	p.row()
	p.row(headings...)
}

func (p *page) String() string {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = aligned.Write([]byte(p.cells.String()))
	_ = aligned.Flush()
	return text.String()
}
