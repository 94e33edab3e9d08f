package source

import (
	"net/http"
	"testing"
	"time"
)

func TestAScanDoesNotWaitWhenItsListingExpires(t *testing.T) {
	const roundTrip = 100 * time.Millisecond
	r := newRig(t, Options{})
	r.server.Put("bucket", "d/x", nil)
	r.server.Intercept(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			r.clock.Add(int64(roundTrip))
			next.ServeHTTP(w, request)
		})
	})
	_, err := r.List(t.Context(), "d")
	is(t, err, nil)
	for range busyAfter {
		_, err = r.Stat(t.Context(), "d/x")
		is(t, err, nil)
	}
	r.wantRequests("LIST", 1, 0)

	r.server.Put("bucket", "d/new", nil)
	r.clock.Store(int64(time.Second - roundTrip/2))
	_, err = r.Stat(t.Context(), "d/x")
	is(t, err, nil)
	// That stat was in time for the old listing, and nothing else asks for a new one.
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if found, _ := r.tree.freshListing("d"); found != nil && len(found.Files) == 2 {
			break
		} else if time.Now().After(giveUp) {
			t.Fatal("the listing was not renewed")
		}
	}
	_, err = r.Stat(t.Context(), "d/new")
	is(t, err, nil)
	r.wantRequests("LIST", 1, 0)
}
