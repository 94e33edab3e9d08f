package faults

import (
	"net/http"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
)

func TestWarmOutlastsUnansweredCallsToATier(t *testing.T) {
	t.Parallel()
	w := newWorld(t, small)
	node := w.mount("--s3-cache", s3Cache)
	// The first upload may be the conversion's own, and warm's the second.
	w.inject(request(http.MethodPut, "/c1.g"), once(hang, once(hang, pass)))
	node.Warm(tableDir)
	if got := len(w.cacheFiles().Manifests()); got != small.files {
		t.Errorf("%d of %d manifests are in the S3 cache", got, small.files)
	}
}

func TestWarmNamesATierThatRefusesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, small)
	node := w.mount("--s3-cache", s3Cache)
	w.inject(request(http.MethodPut, "/c1.g"), refuse(http.StatusForbidden, "AccessDenied"))
	err := node.Mount.Warm(t.Context(), tableDir)
	if err == nil {
		t.Fatal("warm reported success")
	}
	rig.WantMatch(t, "the error", err.Error(), "s3 cache", "AccessDenied")
}
