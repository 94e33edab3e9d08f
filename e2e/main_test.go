// Package e2e tests the released binary through real mounts, with DuckDB as the judge.
package e2e

import (
	"os"
	"testing"

	"github.com/colcache/colcache/e2e/internal/rig"
)

var suite rig.Suite

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }
