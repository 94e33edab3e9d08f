package columnizer

import "context"

// job takes one group through an encoder, which is nil or kept from an earlier job, and returns it if that is worth keeping.
// turn gives the first error of the jobs before it, once they are over. It returns that error if there is one.
type job[E any] func(kept *E, turn <-chan error) (*E, error)

// inOrder runs up to count jobs at once. It calls next, on the caller's goroutine, for each of them until that gives nil.
// The first failure cancels the context.
func inOrder[E any](ctx context.Context, count int, next func(context.Context) job[E]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	places := make(chan *E, count)
	for range count {
		places <- nil
	}
	previous := make(chan error, 1)
	previous <- nil
	for {
		kept := <-places
		run := next(ctx)
		if run == nil {
			return <-previous
		}
		turn, result := previous, make(chan error, 1)
		go func() {
			kept, err := run(kept, turn)
			if err != nil {
				cancel()
			}
			result <- err
			places <- kept
		}()
		previous = result
	}
}
