package view

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/colcache/colcache/tiers"
)

const (
	tierPatience = 30 * time.Second
	tierPoll     = 500 * time.Millisecond
)

// tierWait takes one warm command through a short outage of a shared tier: a query
// skips the tier, but warm cannot. Its sources share it, so a long outage is waited for once.
type tierWait struct {
	giveUp atomic.Pointer[time.Time] // nil until a tier fails, and once it is back
}

func (w *tierWait) retry(ctx context.Context, fill func() error) error {
	waited := false
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := fill()
		if err != nil && !w.mayPass(err) {
			return struct{}{}, backoff.Permanent(err)
		}
		waited = waited || err != nil
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(tierPoll)), backoff.WithMaxElapsedTime(0))
	if waited && err == nil {
		w.giveUp.Store(nil)
	}
	return err
}

func (w *tierWait) mayPass(err error) bool {
	if !errors.Is(err, tiers.ErrDown) || errors.Is(err, fs.ErrPermission) {
		return false
	}
	w.giveUp.CompareAndSwap(nil, new(time.Now().Add(tierPatience)))
	giveUp := w.giveUp.Load()
	return giveUp == nil || time.Now().Before(*giveUp)
}
