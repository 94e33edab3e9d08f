package schema

import (
	"errors"

	"github.com/colcache/colcache/internal/report"
)

// Profile is what some bytes of one source show.
type Profile struct{}

// Table is one table's columns and types.
type Table struct{}

// Plan is all that decides one source's bytes.
type Plan struct{}

// Change says what absorbing a profile did to a table.
type Change int

// The changes, from least to most.
const (
	Unchanged Change = iota
	Extended
	Widened
)

// RuleError is a fault in one key of a rule.
type RuleError struct {
	Key     string
	Index   int
	Message string
}

func (e *RuleError) Error() string { return e.Key + ": " + e.Message }

func HasTwin(key string) bool    { return true }
func Compressed(key string) bool { return false }
func (r Rule) Validate() error   { return nil }
func Infer(profiles []Profile, rule Rule) (tables []Table, tableOf []int) {
	return []Table{{}}, make([]int, len(profiles))
}
func Match(tables []Table, p Profile, rule Rule) int                             { return len(tables) - 1 }
func (t Table) Absorb(p Profile) (Table, Change)                                 { return t, Unchanged }
func (t Table) Plan(p Profile, rule Rule) (Plan, error)                          { return Plan{}, errors.ErrUnsupported }
func (t Table) Leaves() int                                                      { return 0 }
func (t Table) Fields() []report.Field                                           { return nil }
func (p Plan) Fields() []report.Field                                            { return nil }
func (p Plan) Leaves() []string                                                  { return nil }
func (p Plan) Seekable() bool                                                    { return false }
func (t Table) Explain(p Profile, rule Rule) ([]report.Setting, []report.Column) { return nil, nil }
