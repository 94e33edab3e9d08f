package view

// Listing is one directory at one moment. It makes each node when asked, since
// nodes are several times larger than the keys that the source already holds.
type Listing struct{ runs []run }

type run struct {
	length int
	at     func(int) Node
}

// ListingOf is a listing of nodes that exist already.
func ListingOf(nodes []Node) *Listing {
	return &Listing{[]run{{len(nodes), func(i int) Node { return nodes[i] }}}}
}

// Len is the number of entries.
func (l *Listing) Len() (length int) {
	for _, r := range l.runs {
		length += r.length
	}
	return length
}

// At is an entry below Len.
func (l *Listing) At(i int) Node {
	runs := l.runs
	for ; i >= runs[0].length; runs = runs[1:] {
		i -= runs[0].length
	}
	return runs[0].at(i)
}

// extend adds the items that are shown. They must not change afterwards.
func extend[T any](l *Listing, items []T, shown func(T) bool, node func(T) Node) {
	indexes := make([]int32, 0, len(items))
	for i, item := range items {
		if shown(item) {
			indexes = append(indexes, int32(i))
		}
	}
	l.runs = append(l.runs, run{len(indexes), func(i int) Node { return node(items[indexes[i]]) }})
}
