package view

import (
	"fmt"

	"github.com/colcache/colcache/internal/report"
	"github.com/colcache/colcache/tiers"
)

// watchTiers reports each outage of a shared tier once. Reads take it for a miss, so nothing else would.
func (v *View) watchTiers() {
	for _, shared := range v.options.Shared {
		tiers.Watch(shared.Tier, func(cause error) {
			if cause != nil {
				_ = v.problems.note(shared.Location, fmt.Errorf("the %s cache is skipped until it answers: %w", shared.Name, cause))
			} else {
				v.options.Log.Info("the "+shared.Name+" cache answers again", "path", shared.Location)
			}
		})
	}
}

func (v *View) markOutages(rows []report.Tier) {
	for _, shared := range v.options.Shared {
		for i := range rows {
			if rows[i].Name == shared.Name {
				rows[i].Down = tiers.IsDown(shared.Tier)
			}
		}
	}
}
