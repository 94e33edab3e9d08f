package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/internal/lake/opentable"
	"github.com/colcache/colcache/internal/objstore"
)

// state is the table after some of its log.
type state struct {
	protocol *protocol
	metadata *metadata
	live     map[fileID]*fileAction
}

// fileID tells logical files apart: one commit may remove a path and add it with another vector.
type fileID struct{ key, vector string }

func (t *deltaTable) replay(ctx context.Context, version int64) (*state, error) {
	s := &state{live: map[fileID]*fileAction{}}
	start := t.log.checkpointFor(version)
	commits, err := t.commitsAfter(ctx, start, version)
	if err != nil {
		return nil, err
	}
	if start >= 0 {
		if err := t.loadCheckpoint(ctx, s, start); err != nil {
			return nil, err
		}
	}
	if err := t.readInOrder(ctx, commits, func(actions []action) { t.apply(s, actions) }); err != nil {
		return nil, err
	}
	if s.protocol == nil || s.metadata == nil {
		return nil, errors.New("the log has no protocol or no metaData action")
	}
	return s, t.checkFileCount(ctx, s, version)
}

func (t *deltaTable) commitsAfter(ctx context.Context, start, end int64) ([]objstore.Object, error) {
	var commits []objstore.Object
	for version := start; version < end; version++ {
		commit, listed := t.log.commits[version+1]
		if !listed { // a listing made during commits can have gaps
			var err error
			if commit, err = t.files.Stat(ctx, t.log.commitKey(version+1)); err != nil {
				return nil, err
			}
		}
		commits = append(commits, commit)
	}
	return commits, nil
}

// readInOrder fetches a few log files at a time, and visits them one by one.
func (t *deltaTable) readInOrder(ctx context.Context, objects []objstore.Object, visit func([]action)) error {
	for some := range slices.Chunk(objects, opentable.ParallelReads) {
		read := make([][]action, len(some))
		group, ctx := errgroup.WithContext(ctx)
		for i, object := range some {
			group.Go(func() (err error) {
				read[i], err = readActions(ctx, t.files, object)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, actions := range read {
			visit(actions)
		}
	}
	return nil
}

func (t *deltaTable) loadCheckpoint(ctx context.Context, s *state, version int64) error {
	checkpoint := t.log.checkpoints[version]
	var sidecarPaths []string
	described := !checkpoint.v2
	visit := func(actions []action) {
		actions = slices.DeleteFunc(actions, func(a action) bool { return a.Remove != nil })
		t.apply(s, actions)
		for _, a := range actions {
			if a.Sidecar != nil {
				sidecarPaths = append(sidecarPaths, a.Sidecar.Path)
			}
			if a.CheckpointMetadata != nil {
				described = a.CheckpointMetadata.Version == version
			}
		}
	}
	if err := t.readInOrder(ctx, checkpoint.parts, visit); err != nil {
		return err
	}
	if !described || s.protocol == nil || s.metadata == nil {
		return fmt.Errorf("%s is not a whole checkpoint of version %d", checkpoint.parts[0].Key, version)
	}
	sidecars := make([]objstore.Object, len(sidecarPaths))
	for i, uri := range sidecarPaths {
		// Sidecars always lie in the table's own directory, wherever that was when they were written.
		key, err := t.keyOf(path.Join(t.log.dir, "_sidecars"), path.Base(uri))
		if err != nil {
			return err
		}
		if sidecars[i], err = t.files.Stat(ctx, key); err != nil {
			return err
		}
	}
	return t.readInOrder(ctx, sidecars, func(actions []action) { t.apply(s, actions) })
}

// apply takes removes first, since a commit's actions have no order.
func (t *deltaTable) apply(s *state, actions []action) {
	for _, a := range actions {
		if a.Remove != nil {
			delete(s.live, t.fileID(a.Remove))
		}
	}
	for _, a := range actions {
		if a.Add != nil {
			s.live[t.fileID(a.Add)] = a.Add
		}
		if a.MetaData != nil {
			s.metadata = a.MetaData
		}
		if a.Protocol != nil {
			s.protocol = a.Protocol
		}
	}
}

func (t *deltaTable) fileID(file *fileAction) fileID {
	key, err := t.keyOf(t.dir, file.Path)
	if err != nil { // refused later, if the file is still live
		key = file.Path
	}
	return fileID{key, file.DeletionVector.id()}
}

// checkFileCount catches a log file cut short between two lines, where the writer left a version checksum.
func (t *deltaTable) checkFileCount(ctx context.Context, s *state, version int64) error {
	object, ok := t.log.checksums[version]
	if !ok {
		return nil
	}
	// The checksum is optional, so one that cannot be read counts as absent.
	content, _ := opentable.Read(ctx, t.files, object, 0, object.Size)
	var checksum struct{ NumFiles *int }
	if json.Unmarshal(content, &checksum) == nil && checksum.NumFiles != nil && *checksum.NumFiles != len(s.live) {
		return fmt.Errorf("the log gives %d files where %s records %d", len(s.live), object.Key, *checksum.NumFiles)
	}
	return nil
}
