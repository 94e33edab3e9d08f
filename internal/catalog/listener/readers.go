package listener

import (
	"slices"

	"github.com/colcache/colcache/internal/base/weighted"
	"github.com/colcache/colcache/internal/catalog/wire"
)

// readers follows the transactions and shared locks under which engines read transactional tables.
// Those change no table, so they need no --allow-write. Nobody else's can be ended through them.
type readers struct {
	begun *weighted.Cache[grant, struct{}]
}

// grant is a transaction, or a lock.
type grant struct {
	lock bool
	id   wire.I64
}

func newReaders() readers {
	const held = 1 << 16
	return readers{weighted.New[grant](held, func(struct{}) int64 { return 1 })}
}

// allows reports whether a call is a reader's. Each of these has one struct for its arguments.
func (r readers) allows(call wire.Message) bool {
	const replicationPolicy = 5
	request := call.Body.Struct(1)
	switch call.Name {
	case "heartbeat", "heartbeat_txn_range":
		return true
	case "open_txns":
		return request.Text(replicationPolicy) == ""
	case "lock":
		return !slices.ContainsFunc(wire.Items[wire.Struct](request, 1), locksToWrite)
	case "commit_txn", "abort_txn", "unlock":
		_, begun := r.begun.Get(grant{call.Name == "unlock", wire.Get[wire.I64](request, 1)})
		// A commit can carry a table's property, or events to replicate.
		return begun && !slices.ContainsFunc(request, func(f wire.Field) bool { return holdsText(f.Value) })
	}
	return false
}

func holdsText(value wire.Value) bool {
	for range textsOf(wire.Fields(value)) {
		return true
	}
	return false
}

// locksToWrite looks at the operation too, since an insert takes a reader's lock.
func locksToWrite(component wire.Struct) bool {
	const (
		kind, operation            = 1, 6
		sharedRead, selects, unset = 1, 1, 5
	)
	op := wire.Get[wire.I32](component, operation)
	return wire.Get[wire.I32](component, kind) != sharedRead || op != 0 && op != selects && op != unset
}

// note takes in what a call has begun.
func (r readers) note(method string, result wire.Struct) {
	switch method {
	case "open_txns":
		for _, id := range wire.Items[wire.I64](result, 1) {
			r.begun.Add(grant{id: id}, struct{}{})
		}
	case "lock":
		r.begun.Add(grant{true, wire.Get[wire.I64](result, 1)}, struct{}{})
	}
}
