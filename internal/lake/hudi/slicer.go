package hudi

import (
	"cmp"
	"fmt"
	"path"
	"slices"
)

// fileSlice is a file group at one moment. It has a base file, logs, or both.
type fileSlice struct {
	base *dataFile
	logs []*dataFile // in the order they apply
}

func (s fileSlice) files() []*dataFile {
	if s.base == nil {
		return s.logs
	}
	return append([]*dataFile{s.base}, s.logs...)
}

// slicer picks each file group's slice.
type slicer struct {
	at            moment
	inventory     *inventory
	config        *config
	readOptimized bool
	// completions has the completion times of archived writes.
	completions map[string]string
}

// slice gives an empty slice for a group that does not exist at the moment.
func (s *slicer) slice(group *fileGroup) (fileSlice, error) {
	var slice fileSlice
	if slices.ContainsFunc(group.replacedBy, s.at.sees) {
		return slice, nil
	}
	var logs []*dataFile
	for _, key := range sortedKeys(group.files) {
		switch file := group.files[key]; {
		case file.isLog:
			logs = append(logs, file)
		case s.baseCommitted(file) && (slice.base == nil || compareBases(file, slice.base) > 0):
			slice.base = file
		}
	}
	if !s.readOptimized {
		slice.logs = s.pickLogs(group, slice.base, logs)
	}
	return slice, cmp.Or(s.checkFiles(group, slice), s.checkNotCleaned(group, slice.base), s.checkLogsStandAlone(group, slice))
}

// compareBases orders by instant. A retried task leaves two files of one
// instant, and once the commit is archived the later attempt is the best guess.
func compareBases(a, b *dataFile) int {
	return cmp.Or(cmp.Compare(a.instant, b.instant), compareTokens(a.token, b.token))
}

func compareTokens(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// baseCommitted leaves out what failed attempts of a successful commit wrote.
func (s *slicer) baseCommitted(file *dataFile) bool {
	return s.at.sees(file.instant) && (len(file.writes) > 0 || !s.inventory.namesFiles[file.instant])
}

func (s *slicer) pickLogs(group *fileGroup, base *dataFile, logs []*dataFile) []*dataFile {
	logs = slices.DeleteFunc(logs, func(log *dataFile) bool {
		compacted := base != nil && s.completion(log.instant) < base.instant
		return compacted || !s.mayHoldCommitted(group, base, log)
	})
	slices.SortStableFunc(logs, func(a, b *dataFile) int {
		return cmp.Or(
			cmp.Compare(s.completion(a.instant), s.completion(b.instant)),
			cmp.Compare(a.instant, b.instant),
			cmp.Compare(a.number, b.number),
			compareTokens(a.token, b.token),
		)
	})
	return logs
}

func (s *slicer) completion(start string) string {
	if write := s.at.byStart[start]; write != nil {
		return write.completion
	}
	return cmp.Or(s.completions[start], start)
}

// mayHoldCommitted tells whether log has to be read. Each block's own instant has the last word.
func (s *slicer) mayHoldCommitted(group *fileGroup, base, log *dataFile) bool {
	switch {
	case len(s.at.seenWrites(log)) > 0:
		return true
	case s.at.archived(log.instant):
		return s.at.sees(log.instant)
	case len(log.writes) > 0:
		return false
	case !s.config.logsNameTheirCommit():
		// No commit names the logs that hold rollback blocks.
		return base != nil || s.at.sees(log.instant)
	default:
		return s.at.sees(log.instant) && (!s.inventory.namesFiles[log.instant] || group.writtenBy(log.instant))
	}
}

func (g *fileGroup) writtenBy(start string) bool {
	for _, file := range g.files {
		if file.writtenBy(start) {
			return true
		}
	}
	return false
}

func (f *dataFile) writtenBy(start string) bool {
	return slices.ContainsFunc(f.writes, func(write fileWrite) bool { return write.start == start })
}

func (m moment) seenWrites(file *dataFile) []fileWrite {
	return slices.DeleteFunc(slices.Clone(file.writes), func(write fileWrite) bool { return !m.sees(write.start) })
}

func (s *slicer) checkFiles(group *fileGroup, slice fileSlice) error {
	for _, file := range slice.files() {
		key := file.object.Key
		switch {
		case !file.listed:
			return fmt.Errorf("%s is missing: it was cleaned or lost", key)
		case !file.isLog && path.Ext(key) != ".parquet":
			return fmt.Errorf("%s: the base file format %s is not supported", key, path.Ext(key))
		case s.at.archived(file.instant) && !s.inventory.marked[group.partition]:
			return fmt.Errorf("%s is missing, so %s may not belong to the table", path.Join(path.Dir(key), partitionMarker), key)
		}
		for _, write := range s.at.seenWrites(file) {
			if file.isLog && file.object.Size < write.stat.FileBytes {
				return fmt.Errorf("%s is damaged: it has %d of %d bytes", key, file.object.Size, write.stat.FileBytes)
			}
		}
	}
	return nil
}

// checkNotCleaned notices the loss of files whose own commits are archived,
// from what later commits say they built on or replaced.
func (s *slicer) checkNotCleaned(group *fileGroup, base *dataFile) error {
	name := path.Join(s.inventory.dir, group.partition, group.fileID)
	if len(group.files) == 0 {
		return fmt.Errorf("the file group %s is missing: it was replaced and cleaned", name)
	}
	present := map[string]bool{}
	for _, file := range group.files {
		present[file.instant] = true
	}
	for _, start := range group.builtOn {
		needed := isInstant(start) && s.at.archived(start) && s.at.sees(start) && (base == nil || base.instant < start)
		if needed && !present[start] {
			return fmt.Errorf("the files of %s at instant %s are missing: they were cleaned or lost", name, start)
		}
	}
	return nil
}

// checkLogsStandAlone notices logs that were written onto a base file whose commit is lost.
func (s *slicer) checkLogsStandAlone(group *fileGroup, slice fileSlice) error {
	if slice.base != nil || len(slice.logs) == 0 {
		return nil
	}
	for _, key := range sortedKeys(group.files) {
		if file := group.files[key]; !file.isLog && file.instant <= slice.logs[0].instant && s.at.byStart[file.instant] == nil {
			return fmt.Errorf("%s has committed logs, but its own commit %s is missing", key, file.instant)
		}
	}
	return nil
}
