package sniff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/schema"
	"github.com/colcache/colcache/internal/textio"
)

// Ending is what a source's last rows show.
type Ending struct {
	totalLabel string
	bareRows   int
}

// EndingOf looks at the final piece of a source's text.
func EndingOf(final []byte, d schema.Dialect) Ending {
	return Ending{totalLabel(final, d), bareRows(final, d)}
}

// Apply notes the ending in a profile that has all its evidence, or refuses it.
func (e Ending) Apply(p *schema.Profile) error {
	p.BareLastRows = e.bareRows
	return refuseTotals(*p, e.totalLabel)
}

// bareRows counts the last lines that hold nothing but delimiters, as spreadsheets leave them.
func bareRows(final []byte, d schema.Dialect) int {
	if d.Format != schema.CSV {
		return 0
	}
	delimiter := rune(d.Delimiter)
	padding := final[len(bytes.TrimRight(final, "\r\n"+string(delimiter))):]
	firstEnd := bytes.IndexAny(padding, "\r\n")
	if firstEnd < 0 {
		return 0
	}
	return len(bytes.FieldsFunc(padding[firstEnd:], func(r rune) bool { return r != delimiter }))
}

// totalLabel returns the first cell of the last line of a source, if it says that the
// line holds totals, and no other line of this final piece of text does.
func totalLabel(final []byte, d schema.Dialect) string {
	const longestLabel = 32
	start := textio.FooterStart(final, 1)
	around := " \"" + string(rune(d.Delimiter))
	line := bytes.TrimLeft(final[start:], around)
	label := line[:min(len(line), longestLabel)]
	if end := bytes.IndexAny(label, around[1:]+"\r\n"); end >= 0 {
		label = label[:end]
	}
	words := []string{"total", "totals", "grand total", "sum", "summe", "gesamt", "insgesamt", "totale", "totaal", "合計", "合计", "итого"}
	if !slices.Contains(words, strings.ToLower(strings.TrimRight(string(label), ": "))) {
		return ""
	}
	for line := range bytes.Lines(final[:start]) {
		if bytes.HasPrefix(bytes.TrimLeft(line, around), label) {
			return ""
		}
	}
	return string(label)
}

// refuseTotals refuses a row of totals whose label would turn a typed column to text.
func refuseTotals(p schema.Profile, label string) error {
	spoilt := func(e schema.Evidence) bool {
		return e.Lost != 0 && strings.TrimSpace(e.Odd) == strings.TrimSpace(label)
	}
	if label == "" || p.Dialect.Format != schema.CSV || p.Rule.SkipFooter != nil || p.Rule.OnBadRow != "" ||
		!slices.ContainsFunc(p.Columns, spoilt) {
		return nil
	}
	return fmt.Errorf("the last row, %q, looks like totals; set `skip_footer` to 1, or to 0 to keep it as data", label)
}
