package main

import (
	"context"
	"errors"

	"github.com/colcache/colcache/internal/testkit/mountproc"
)

// warmRepeats steadies the medians of queries that take milliseconds.
const warmRepeats = 5

// workload is queries that can be asked of the same rows in three forms. Each function checks its answers.
type workload struct {
	url, dir   string   // the sources in S3, and a local copy
	tables     []string // directories below both
	parquetDir string   // as DuckDB converts them
	onText     func(place) error
	onTwins    func(*mountproc.Mount) error
	onParquet  func() error
	inspect    func(*mountproc.Mount) error // if set, sees each first node once it is warm
}

// routes times a workload by every way there is to its rows.
type routes struct {
	*harness
	workload
	first, fresh, warm, paused, dropped     *series
	filling, notFilling                     *series
	peersCold, peersWarm                    rivals
	localText, localParquet, parquetDropped *series
}

func (h *harness) compareRoutes(ctx context.Context, out *section, w workload) (*routes, error) {
	r := &routes{
		harness: h, workload: w,
		first: out.overS3("Twins, first query"), fresh: out.overS3("Twins, fresh node"),
		warm: out.overS3("Twins, warm"), paused: out.overS3("Twins, warm, after a pause"), dropped: out.overS3("Twins, warm, page cache dropped"),
		filling: out.overS3("Text through colcache, cold"), notFilling: out.overS3("Text through colcache, cold, --no-fill"),
		peersCold: h.rivals(out, "Text %s, cold"), peersWarm: h.rivals(out, "Text %s, warm"),
		localText: out.local("Local text"), localParquet: out.local("Local Parquet"), parquetDropped: out.local("Local Parquet, page cache dropped"),
	}
	r.first.ours, r.fresh.ours, r.warm.ours, r.filling.ours = true, true, true, true
	err := h.alternate(
		func() error { return r.onNewCluster(ctx) },
		// The engine's first pass over text after a pause is slow, whoever serves it.
		func() error { return w.onText(h.at(w.dir)) },
		func() error { return h.measure(r.localText, func() error { return w.onText(h.at(w.dir)) }) },
		func() error { return r.onColdText(ctx, r.filling) },
		func() error { return r.onColdText(ctx, r.notFilling, "--no-fill") },
		h.onPeers(ctx, w.url, w.onText, r.peersCold, r.peersWarm),
	)
	if err != nil {
		return nil, err
	}
	out.note("A first query finds every cache empty, so its time includes the download and the conversion. " +
		"A fresh node has an empty local cache and a full S3 cache. " +
		"Warm queries run back to back. One after a pause longer than `--metadata-ttl` also waits for a listing, as each peer's may. " +
		"The page cache is dropped file by file, for the column files, the twins and the local Parquet alike.")
	if inMemory(h.WorkDir) {
		out.note("The work directory is in memory, where pages cannot be dropped.")
	}
	if h.store.counted() {
		out.note("The first query's requests include the uploads to the S3 cache that follow it, and the checks of the `warm` that waits for them.")
	}
	return r, nil
}

// addFigures holds the routes against each other, and charts them under a name.
func (r *routes) addFigures(out *section, name string) {
	out.againstPeers("Warm", r.warm, r.peersWarm)
	out.slowdown("Warm, against local Parquet", r.warm, r.localParquet)
	out.againstPeers("Warm after a pause", r.paused, r.peersWarm)
	out.slowdown("Warm after a pause, against local Parquet", r.paused, r.localParquet)
	out.slowdown("Warm, against local Parquet, both with the page cache dropped", r.dropped, r.parquetDropped)
	out.againstPeers("Fresh node", r.fresh, r.peersCold)
	out.againstPeers("First query", r.first, r.peersCold)
	out.slowdown("Cold text while the cache fills, against --no-fill", r.filling, r.notFilling)
	out.againstPeers("Cold text while the cache fills", r.filling, r.peersCold)
	out.chart(name+", warm", append([]*series{r.warm, r.localParquet}, r.peersWarm...))
	out.chart(name+", cold", append([]*series{r.fresh, r.first, r.filling}, r.peersCold...))
}

func (r *routes) onColdText(ctx context.Context, s *series, flags ...string) error {
	flags = r.store.flags(append(flags, "--s3-cache", r.store.newCache())...)
	return r.onNode(ctx, r.url, flags, func(node *mountproc.Mount) error {
		return r.measure(s, func() error { return r.onText(r.at(node.Dir)) })
	})
}

// onNewCluster queries on one node with an empty S3 cache, and then on a second.
func (r *routes) onNewCluster(ctx context.Context) error {
	flags := r.store.flags("--s3-cache", r.store.newCache())
	if err := r.onNode(ctx, r.url, flags, func(node *mountproc.Mount) error { return r.onFirstNode(ctx, node) }); err != nil {
		return err
	}
	err := r.onNode(ctx, r.url, flags, func(node *mountproc.Mount) error {
		return r.measure(r.fresh, func() error { return r.onTwins(node) })
	})
	r.recount(r.fresh)
	return err
}

func (r *routes) onFirstNode(ctx context.Context, node *mountproc.Mount) error {
	onTwins := func() error { return r.onTwins(node) }
	if err := r.measure(r.first, onTwins); err != nil {
		return err
	}
	cached := []string{cacheDirOf(node), r.parquetDir}
	for _, table := range r.tables {
		if err := node.Warm(ctx, table); err != nil {
			return err
		}
		cached = append(cached, node.Path("@parquet/"+table))
	}
	r.recount(r.first) // warm has waited for the uploads
	err := repeat(warmRepeats, func() error {
		return errors.Join(dropPages(cached...), r.measure(r.dropped, onTwins), r.measure(r.parquetDropped, r.onParquet))
	})
	if err == nil {
		err = repeat(warmRepeats, func() error {
			return errors.Join(r.afterPause(r.paused, onTwins), r.measure(r.localParquet, r.onParquet), r.measure(r.warm, onTwins))
		})
	}
	if err != nil || r.inspect == nil {
		return err
	}
	return r.inspect(node)
}

func repeat(times int, step func() error) (err error) {
	for i := 0; i < times && err == nil; i++ {
		err = step()
	}
	return err
}
