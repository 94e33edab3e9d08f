package tiers

import (
	"net/http"
	"testing"
	"time"
)

// S3 takes seconds over a batch delete or a page of a crowded listing.
func TestS3MayTakeLongerThanItsRetriesLast(t *testing.T) {
	server, config := startS3(t)
	config.Patience = 100 * time.Millisecond
	tier := openShared(t, "s3://cache", config)
	server.Intercept(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(3 * config.Patience)
			next.ServeHTTP(w, r)
		})
	})
	for _, err := range tier.List(t.Context(), "colcache-v1/") {
		must(t, err)
	}
	must(t, tier.Delete(t.Context(), []string{column(0), column(1)}))
}
