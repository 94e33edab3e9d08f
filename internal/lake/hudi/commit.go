package hudi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"golang.org/x/sync/errgroup"
)

// commit is the metadata of a completed write.
type commit struct {
	Stats     map[string][]writeStat `json:"partitionToWriteStats" avro:"partitionToWriteStats"`
	Replaced  map[string][]string    `json:"partitionToReplaceFileIds" avro:"partitionToReplaceFileIds"`
	Extra     map[string]string      `json:"extraMetadata" avro:"extraMetadata"`
	Operation string                 `json:"operationType" avro:"operationType"`
}

// writeStat describes one file that a commit wrote or appended to.
type writeStat struct {
	Path         string `json:"path" avro:"path"`
	WrittenBytes int64  `json:"totalWriteBytes" avro:"totalWriteBytes"`
	FileBytes    int64  `json:"fileSizeInBytes" avro:"fileSizeInBytes"`
	// Previous is the instant of the slice that the write built on.
	Previous string `json:"prevCommit" avro:"prevCommit"`
	// BaseFile and LogFiles are the slice that a log was added to.
	BaseFile string   `json:"baseFile" avro:"baseFile"`
	LogFiles []string `json:"logFiles" avro:"logFiles"`
}

// readCommits gives the metadata of every active write. Those after the moment
// being read matter too: they tell which earlier files once existed.
func (t *table) readCommits(ctx context.Context) (map[*instant]*commit, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	t.mu.Lock()
	known := maps.Clone(t.commits)
	t.mu.Unlock()
	for _, write := range t.timeline.writes {
		if known[write] == nil {
			group.Go(func() error { return t.loadCommit(ctx, write) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.commits), nil
}

func (t *table) loadCommit(ctx context.Context, write *instant) error {
	data, err := t.read(ctx, write.object)
	if err != nil {
		return err
	}
	parsed, err := parseCommit(data)
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", write.object.Key, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commits[write] = parsed
	return nil
}

func parseCommit(data []byte) (*commit, error) {
	parsed := new(commit)
	if !bytes.HasPrefix(data, []byte("Obj\x01")) {
		return parsed, json.Unmarshal(data, parsed)
	}
	reader, err := ocf.NewReader(bytes.NewReader(data), ocf.WithDecodeOpts(avro.SkipUnknown()))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return parsed, reader.Decode(parsed)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
