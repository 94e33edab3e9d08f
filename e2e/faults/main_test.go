// Package faults breaks stores, disks and the mount's own process under real
// mounts. DuckDB's reading of the plain CSV is the judge.
package faults

import (
	"flag"
	"os"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
)

var suite rig.Suite

func TestMain(m *testing.M) {
	// These tests mostly wait out deadlines, so cores are the wrong bound. The command line still overrides it.
	if err := flag.Set("test.parallel", "20"); err != nil {
		panic(err)
	}
	os.Exit(suite.Run(m))
}
