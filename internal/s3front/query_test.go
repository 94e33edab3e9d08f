package s3front

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/view"
)

type slowView struct{ View }

func (slowView) List(context.Context, string, string) (view.Page, error) {
	time.Sleep(2 * walkPause)
	return view.Page{}, nil
}

func TestASlowListingDoesNotEndAQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &Server{view: slowView{}, listings: semaphore.NewWeighted(1), cursors: weighted.New[string](1, (*cursor).weight)}
		x := exchange{Server: server, r: httptest.NewRequest("", "/", nil), client: &client{}}
		dirs, visits := []string{"north/", "south/", "west/"}, map[*view.Visit]bool{}
		for _, dir := range dirs {
			if err := x.fill(&listResult{}, listQuery{selection: selection{prefix: dir}}); err != nil {
				t.Fatal(err)
			}
		}
		for _, dir := range dirs {
			visit, _ := x.client.opening(view.Node{Path: dir + "a", Version: "1"})
			visits[visit] = true
			x.client.closed()
			time.Sleep(2 * namedPause)
		}
		if len(visits) != 1 {
			t.Errorf("the files of three listings were read as %d queries", len(visits))
		}
	})
}

func TestAQueryOutlastsOthersOfItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q queries
		read := func(node view.Node) *view.Visit {
			defer q.closed()
			node.Version = "1"
			visit, _ := q.opening(node)
			return visit
		}
		listed := func(path string) view.Node { return view.Node{Path: path, Tagged: true} }
		q.listing(selection{prefix: "shop/"})
		scan := read(listed("shop/north/a"))
		for i := range 2 * keptQueries {
			dir := fmt.Sprintf("other%d/", i)
			if q.listing(selection{prefix: dir}); read(listed(dir+"a")) == scan || read(listed("shop/south/a")) != scan {
				t.Fatalf("query %d was mixed up with the scan", i)
			}
			q.refuse(listed(dir+"broken"), errShortRead)
		}
		if q.listing(selection{prefix: "shop/south/"}); read(listed("shop/south/a")) == scan {
			t.Error("a table that was listed by itself is held to the scan's types")
		}
		failed := read(listed("shop/south/a"))
		q.refuse(listed("shop/south/b"), errShortRead)
		if time.Sleep(2 * namedPause); read(view.Node{Path: "shop/south/untagged"}) == failed {
			t.Error("a file that was named after a refusal is held to the failed query's types")
		}
	})
}

func TestALateCloseDoesNotJoinTwoQueries(t *testing.T) {
	for lag, joined := range map[time.Duration]bool{closeLag / 2: false, 2 * closeLag: true} {
		synctest.Test(t, func(t *testing.T) {
			var q queries
			q.listing(selection{prefix: "north/"})
			first, _ := q.opening(view.Node{Path: "north/a", Version: "1"})
			defer time.AfterFunc(lag, q.closed).Stop()
			q.awaitCloses(selection{prefix: "south/"})
			q.listing(selection{prefix: "south/"})
			if second, _ := q.opening(view.Node{Path: "south/a", Version: "1"}); (second == first) != joined {
				t.Errorf("with a close after %v, joined is %t", lag, !joined)
			}
		})
	}
}
