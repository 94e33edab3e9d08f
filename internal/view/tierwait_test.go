package view

import (
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/colcache/colcache/tiers"
)

func TestALongOutageIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wait tierWait
		start := time.Now()
		for range 100 {
			if err := wait.retry(t.Context(), func() error { return tiers.ErrDown }); !errors.Is(err, tiers.ErrDown) {
				t.Fatalf("a source that needs the tier: %v", err)
			}
			if err := wait.retry(t.Context(), func() error { return nil }); err != nil {
				t.Fatalf("a source that does not: %v", err)
			}
		}
		if waited := time.Since(start); waited != tierPatience {
			t.Errorf("waited %v on the fake clock", waited)
		}
	})
}

func TestEachShortOutageIsOutlasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wait tierWait
		for outage := range 3 {
			back := time.Now().Add(tierPatience - time.Second)
			err := wait.retry(t.Context(), func() error {
				if time.Now().Before(back) {
					return tiers.ErrDown
				}
				return nil
			})
			if err != nil {
				t.Errorf("outage %d: %v", outage, err)
			}
		}
	})
}

func TestFailuresThatWillNotPassAreNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, failure := range []error{tiers.ErrNoRoom, errors.Join(tiers.ErrDown, fs.ErrPermission)} {
			tries := 0
			err := new(tierWait).retry(t.Context(), func() error { tries++; return failure })
			if tries != 1 || !errors.Is(err, failure) {
				t.Errorf("%v: %d tries gave %v", failure, tries, err)
			}
		}
	})
}
