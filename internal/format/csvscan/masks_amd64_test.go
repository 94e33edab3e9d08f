//go:build !noasm

package csvscan

import "testing"

func TestFastPathsWithoutAVX512(t *testing.T) {
	defer func(had bool) { hasVBMI2 = had }(hasVBMI2)
	hasVBMI2 = false
	TestFastPathsMatchTheBytewiseOne(t)
}
