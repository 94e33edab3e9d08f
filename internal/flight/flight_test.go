package flight

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoadIsSharedAndOutlivesItsFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[string, int]
		loads := 0
		load := func(ctx context.Context) (int, error) {
			loads++
			time.Sleep(time.Minute)
			return loads, ctx.Err()
		}
		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := group.Do(hasty, "k", load); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("the first caller got %v", err)
		}
		for want := 1; want <= 2; want++ {
			if got, err := group.Do(t.Context(), "k", load); got != want || err != nil {
				t.Fatalf("got load %d, %v; want load %d", got, err, want)
			}
		}
	})
}

func TestPanicBecomesAnError(t *testing.T) {
	var group Group[int, int]
	if _, err := group.Do(t.Context(), 1, func(context.Context) (int, error) { panic("boom") }); err == nil {
		t.Fatal("no error")
	}
}
