//go:build !amd64 || noasm

package inflate

import "testing"

func onEveryLoop(t *testing.T, test func(*testing.T)) { test(t) }
