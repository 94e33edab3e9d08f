package table

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/colcache/colcache/columnizer"
	"github.com/colcache/colcache/internal/digest"
	"github.com/colcache/colcache/internal/objstore"
	"github.com/colcache/colcache/internal/schema"
	"github.com/colcache/colcache/internal/source"
)

const (
	// A table within both bounds is inferred from all its bytes.
	smallTableBytes = 16 << 20
	smallTableFiles = 2048
	// compressedWeight estimates text from compressed bytes.
	compressedWeight = 4
	samplesPerShape  = 8
	maxSamples       = 32
	maxDirsPerLevel  = 64
	maxLevels        = 16
	parallelRequests = 64
)

// Sampler reads enough of a scope's sources to infer its first record.
type Sampler struct {
	Source     *source.Bucket
	Columnizer *columnizer.Columnizer
	Scopes     *Scopes
}

// Sample profiles the head and tail of a source.
func (s *Sampler) Sample(ctx context.Context, object objstore.Object, rule schema.Rule) (schema.Profile, error) {
	profile, err := s.Columnizer.Sample(ctx, object.Key, s.Source.ReaderAt(ctx, object), object.Size, rule)
	profile.Series = seriesOf(object.Key)
	return profile, err
}

// Survey profiles every byte of a source.
func (s *Sampler) Survey(ctx context.Context, object objstore.Object, rule schema.Rule) (schema.Profile, error) {
	stream := s.Source.Stream(ctx, object, 0, object.Size, object.Size <= smallTableBytes)
	defer func() { _ = stream.Close() }()
	profile, err := s.Columnizer.Survey(ctx, object.Key, stream, rule)
	profile.Series = seriesOf(object.Key)
	return profile, err
}

func seriesOf(key string) string {
	stem, _, _ := strings.Cut(NameShape(key), ".")
	return digest.Of(stem)[:8]
}

// Infer makes a scope's first record. It reads the same sources on any node.
func (s *Sampler) Infer(ctx context.Context, scope Scope) (*Record, error) {
	found, err := s.find(ctx, scope)
	if err != nil {
		return nil, err
	}
	picks := choose(found)
	profiles := make([]schema.Profile, len(picks))
	failures := make([]error, len(picks))
	var reads errgroup.Group
	reads.SetLimit(parallelRequests)
	for i, pick := range picks {
		reads.Go(func() error {
			profile := s.Sample
			if pick.whole {
				profile = s.Survey
			}
			profiles[i], failures[i] = profile(ctx, pick.Object, scope.Rule)
			return nil
		})
	}
	_ = reads.Wait()

	// A source that cannot be read fails its own twin later, and not its table now.
	var sources []objstore.Object
	var usable []schema.Profile
	var outage error
	for i, failure := range failures {
		if failure == nil {
			sources, usable = append(sources, picks[i].Object), append(usable, profiles[i])
		} else if input := new(*columnizer.InputError); !errors.As(failure, input) {
			outage = failure
		}
	}
	if len(usable) == 0 && outage != nil {
		return nil, outage
	}
	return newRecord(sources, usable, scope.Rule), nil
}

// Alone reports whether object is, as far as names and the record tell, its table's only source.
func (s *Sampler) Alone(ctx context.Context, scope Scope, record *Record, object objstore.Object) (bool, error) {
	found, err := s.find(ctx, scope)
	return !slices.ContainsFunc(found, func(other *objstore.Object) bool {
		return other.Key != object.Key && record.Together(object, *other)
	}), err
}

// frontier is a directory to list, and the named levels still to descend.
type frontier struct {
	dir   string
	below []string
}

// find lists a scope's sources, level by level, following a bounded, even choice of directories.
// It points into the listings, which may be too large to copy.
func (s *Sampler) find(ctx context.Context, scope Scope) ([]*objstore.Object, error) {
	var found []*objstore.Object
	level := []frontier{{scope.base, scope.below}}
	for depth := 0; len(level) > 0 && depth < maxLevels; depth++ {
		listings := make([]source.Listing, len(level))
		lists, listCtx := errgroup.WithContext(ctx)
		for i, at := range level {
			lists.Go(func() (err error) {
				listings[i], err = s.Source.List(listCtx, at.dir)
				return err
			})
		}
		if err := lists.Wait(); err != nil {
			return nil, err
		}
		var next []frontier
		for i, at := range level {
			next = append(next, descend(scope, at, listings[i].Dirs)...)
			for j, object := range listings[i].Files {
				if of, ok := s.Scopes.Of(object.Key); ok && of.ID == scope.ID {
					found = append(found, &listings[i].Files[j])
				}
			}
		}
		level = Spread(next, maxDirsPerLevel)
	}
	return found, nil
}

func descend(scope Scope, at frontier, dirs []string) []frontier {
	var next []frontier
	for _, name := range dirs {
		switch {
		case scope.Rule.Path != "" || IsPartition(name):
			next = append(next, frontier{path.Join(at.dir, name), at.below})
		case len(at.below) > 0 && name == at.below[0]:
			next = append(next, frontier{path.Join(at.dir, name), at.below[1:]})
		}
	}
	return next
}

type pick struct {
	objstore.Object
	whole bool
}

// choose takes sources of every name shape, since a directory may hold several
// tables: all of the shapes that are small, and a few of each other.
func choose(sources []*objstore.Object) []pick {
	byShape := map[string][]*objstore.Object{}
	weights := map[string]int64{}
	for _, object := range sources {
		shape := NameShape(object.Key)
		byShape[shape] = append(byShape[shape], object)
		weights[shape] += textSize(*object)
	}
	shapes := slices.SortedFunc(maps.Keys(byShape), func(a, b string) int {
		return cmp.Or(cmp.Compare(weights[a], weights[b]), strings.Compare(a, b))
	})
	var picks []pick
	budget := int64(smallTableBytes)
	for len(shapes) > 0 && weights[shapes[0]] <= budget && len(picks)+len(byShape[shapes[0]]) <= smallTableFiles {
		for _, object := range byShape[shapes[0]] {
			picks = append(picks, pick{*object, true})
		}
		budget -= weights[shapes[0]]
		shapes = shapes[1:]
	}
	shapes = Spread(shapes, maxSamples)
	for _, shape := range shapes {
		for _, object := range Spread(byShape[shape], min(samplesPerShape, maxSamples/len(shapes))) {
			picks = append(picks, pick{*object, false})
		}
	}
	slices.SortFunc(picks, func(a, b pick) int { return strings.Compare(a.Key, b.Key) })
	return picks
}

func textSize(object objstore.Object) int64 {
	if schema.Compressed(object.Key) {
		return object.Size * compressedWeight
	}
	return object.Size
}

// Spread takes up to n items at even steps, the first and the last among them.
func Spread[T any](items []T, n int) []T {
	if len(items) <= n {
		return items
	}
	taken := make([]T, n)
	for i := range taken {
		taken[i] = items[i*(len(items)-1)/max(1, n-1)]
	}
	return taken
}
