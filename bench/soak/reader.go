package soak

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/colcache/colcache/internal/testkit/duck"
)

// hangAfter is several of the mount's own deadlines, of which a query may meet one after another.
const hangAfter = 3 * time.Minute

// read is one engine on one node.
func (s *soak) read(ctx context.Context, random *rand.Rand, node int) error {
	db, err := duck.Open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	for sleep(ctx, about(random, s.Pause)) {
		t := pickTable(random, s.tables, func(t *table) int { return t.demand })
		twins, measure, forget := random.IntN(3) > 0, random.IntN(len(measures)), random.IntN(4) > 0
		dir := s.nodes[node].Path(t.name)
		if twins {
			dir = s.nodes[node].Path("@parquet/" + t.name)
		}
		sql := query(t.relation(dir, twins), measure)
		// Killing the mount frees a reader that is stuck in it.
		watchdog := time.AfterFunc(hangAfter, func() { _ = s.nodes[node].Kill() })
		ran := span{from: time.Now()}
		answer, err := db.Rows(context.WithoutCancel(ctx), sql)
		ran.to = time.Now()
		if forget && err == nil {
			dropPageCache(dir)
		}
		if !watchdog.Stop() {
			s.tally.add(hangs, 1)
			return fmt.Errorf("no end in %v: %s", hangAfter, sql)
		}
		outcome := rightOnSources
		switch {
		case err != nil:
			outcome = s.cause(t, ran, err)
		case twins:
			outcome = rightOnTwins
		}
		if err == nil {
			if err = t.judge(answer, measure, ran); err != nil {
				outcome = wrong
			}
		}
		if outcome == wrong || outcome == unexplained {
			slog.Error(outcome, "began", ran.from, "query", sql, "error", err)
		}
		s.tally.addQuery(outcome, ran.to.Sub(ran.from))
	}
	return nil
}

// cause explains a failed query. Damage to a cache and eviction explain nothing,
// and neither does anything if the engine met bad bytes instead of an error.
func (s *soak) cause(t *table, ran span, err error) string {
	switch {
	case !refusedByMount(err):
		return unexplained
	case t.overwritten(ran):
		return failedByOverwrite
	case s.faults.struck(t.name, ran):
		return failedByFault
	default:
		return unexplained
	}
}

// refusedByMount goes by the message, which is all that DuckDB gives.
func refusedByMount(err error) bool {
	message := strings.ToLower(err.Error())
	return strings.Contains(message, syscall.EIO.Error()) || strings.Contains(message, syscall.ESTALE.Error())
}

// dropPageCache makes the next query reach the mount. A file that it cannot open stays cached.
func dropPageCache(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if file, err := os.Open(filepath.Join(dir, entry.Name())); err == nil {
			_ = errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
		}
	}
}
