//go:build !noasm

package inflate

import "testing"

func onEveryLoop(t *testing.T, test func(*testing.T)) {
	t.Run("fastest", test)
	defer func(had bool) { hasBMI = had }(hasBMI)
	hasBMI = false
	t.Run("portable", test)
}
