package rig

import (
	"fmt"
	"math/rand/v2"
)

// The columns of Visits that get bloom filters.
const (
	TokenColumn = iota
	SerialColumn
	TicketColumn
)

// Visit is one row of a table whose ids are scattered, so that only bloom filters can rule a row group out.
type Visit struct {
	Token  string
	Serial int64
	Ticket int32 // null in every tenth row
}

// VisitAt is the row with this number.
func VisitAt(row int) Visit {
	random := rand.New(rand.NewPCG(uint64(row)*0x9e3779b97f4a7c15, 7))
	return Visit{fmt.Sprintf("t%016x%016x", random.Uint64(), random.Uint64()), random.Int64(), random.Int32()}
}

// Visits is the CSV of count rows from first on. Its column n has each row's number.
func Visits(first, count int) []byte {
	text := []byte("token,serial,ticket,n,agent\n")
	for row := first; row < first+count; row++ {
		visit := VisitAt(row)
		if text = fmt.Appendf(text, "%s,%d,", visit.Token, visit.Serial); row%10 > 0 {
			text = fmt.Append(text, visit.Ticket)
		}
		text = fmt.Appendf(text, ",%d,Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML; like Gecko) Chrome/%d.0.0.0 Safari/537.36\n", row, 120+row%5)
	}
	return text
}
