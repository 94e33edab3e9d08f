package view

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/colcache/colcache/internal/report"
)

const (
	keptProblems = 50
	// An engine retries a failing file many times a second.
	repeatAfter = 10 * time.Second
)

// problems logs failures and keeps the latest for status. An errno says no more than EIO.
type problems struct {
	log *slog.Logger

	mu     sync.Mutex // guards latest
	latest []report.Error
}

// note records err, unless it is nil or only a caller leaving, and returns it.
func (p *problems) note(path string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	problem := report.Error{Time: time.Now(), Path: path, Message: err.Error()}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.latest, func(e report.Error) bool { return e.Path == path && e.Message == problem.Message }); i >= 0 {
		if time.Since(p.latest[i].Time) < repeatAfter {
			return err
		}
		p.latest = slices.Delete(p.latest, i, i+1)
	}
	p.latest = append(p.latest[max(0, len(p.latest)-keptProblems+1):], problem)
	p.log.Error(problem.Message, "path", path)
	return err
}

func (p *problems) recent() []report.Error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]report.Error{}, p.latest...)
}
