package laketree

import (
	"context"
	"errors"
	"io/fs"
	"path"
)

// Dir is what a directory holds: the names of directories, or the twins of a view.
type Dir struct {
	Dirs    []string
	Listing *Listing
}

// Exists is false only when dir is known not to exist. Engines skip a directory
// whose stat fails, so any fault is left for its listing to show.
func (t *Tree) Exists(ctx context.Context, dir string) bool {
	var err error
	if view, ok := parseView(dir); ok && view.Query == (View{}).Query {
		_, err = t.table(ctx, view.Table, t.withinTTL())
	} else if ok {
		_, err = t.List(ctx, view)
	} else if table, name := split(dir); name == at || name == changes {
		_, err = t.table(ctx, table, t.withinTTL())
	} else {
		err = ErrNoTable
	}
	if errors.Is(err, ErrNoTable) {
		entry, err := t.options.Source.Stat(ctx, dir)
		return entry.Dir || err != nil && !errors.Is(err, fs.ErrNotExist)
	}
	return !errors.Is(err, fs.ErrNotExist)
}

// ReadDir lists dir. A table lists only its current view, so that a recursive scan never counts a row twice.
func (t *Tree) ReadDir(ctx context.Context, dir string) (Dir, error) {
	if view, ok := parseView(dir); ok {
		if listing, err := t.List(ctx, view); !errors.Is(err, ErrNoTable) {
			return Dir{Listing: listing}, err
		}
	}
	if parent, name := split(dir); name == at || name == changes {
		table, err := t.table(ctx, parent, t.withinTTL())
		if err == nil && name == at {
			ids, err := table.SnapshotIDs(ctx)
			return Dir{Dirs: ids}, err
		}
		if !errors.Is(err, ErrNoTable) {
			return Dir{}, err
		}
	}
	if _, err := t.table(ctx, dir, t.withinTTL()); !errors.Is(err, ErrNoTable) {
		// A table that cannot be read shows that in current.
		return Dir{Dirs: []string{Current}}, ctx.Err()
	}
	listing, err := t.options.Source.List(ctx, dir)
	return Dir{Dirs: listing.Dirs}, err
}

// Found is a view that a walk came to, and its twins or why it has none.
type Found struct {
	Path    string
	Listing *Listing
	Files   []*File
	Err     error
}

// Walk gives the one twin at name, or every view that a recursive listing of it comes to.
func (t *Tree) Walk(ctx context.Context, name string) []Found {
	if _, _, ok := ParseFile(name); ok {
		file, err := t.Find(ctx, name)
		if err != nil {
			return []Found{{Path: name, Err: err}}
		}
		return []Found{{Path: name, Files: []*File{file}}}
	}
	dir, err := t.ReadDir(ctx, name)
	if err != nil {
		return []Found{{Path: name, Err: err}}
	}
	if dir.Listing != nil {
		return []Found{{Path: name, Listing: dir.Listing, Files: dir.Listing.Files}}
	}
	var found []Found
	for _, below := range dir.Dirs {
		found = append(found, t.Walk(ctx, path.Join(name, below))...)
	}
	return found
}
