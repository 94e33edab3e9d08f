package values

import (
	"encoding/binary"
)

// runPadding is the capacity that a Run needs beyond the start of each cell.
const runPadding = 40

// Run parses cells into out for as long as they have their type's commonest spelling,
// and returns how many it took. Each value is what the type's Parser gives.
type Run func(out []uint64, buf []byte, cells []Span) int

// Run is nil for a type that has only its Parser.
func (s *Syntax) Run(t Type) Run {
	if t.Reading == 0 && s.Hive != nil {
		return s.hiveRun(t)
	}
	// A declared type takes these spellings too, unless the rule gives them another meaning.
	if t.Reading == 0 && !s.DecimalComma && s.DateFormat == "" {
		t.Reading = map[Kind]Readings{BigInt: Int, Double: Float, Timestamp: ISOStamp, TimestampTZ: ISOZoned}[t.Kind]
	}
	switch {
	case t.Reading == Int:
		return integers
	case t.Reading == Float:
		return fractions
	case t.Reading == Bool:
		return booleans
	case t.Reading&Custom != 0:
		return nil
	case t.Reading&Zoned != 0 && s.Zone != nil:
		return s.Zone.instants()
	case t.Reading&Stamps != 0:
		return func(out []uint64, buf []byte, cells []Span) int { return stamps(out, buf, cells, 0) }
	case t.Reading&Zoned != 0:
		return func(out []uint64, buf []byte, cells []Span) int { return stamps(out, buf, cells, 1) }
	}
	return nil
}

type padded [runPadding]byte

func (s Span) padded(buf []byte) *padded { return (*padded)(buf[s.Start : int(s.Start)+runPadding]) }

// digitsAt is the count digits at from as the end of a word, or zeros for a count of 0.
func (p *padded) digitsAt(from, count uint) uint64 {
	return (binary.LittleEndian.Uint64(p[from&31:]) ^ zeros) << (64 - 8*count)
}

// booleans takes true and false, without a branch on which.
func booleans(out []uint64, buf []byte, cells []Span) int {
	words := [2]uint64{'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32, 't' | 'r'<<8 | 'u'<<16 | 'e'<<24}
	out = out[:len(cells)]
	for i, cell := range cells {
		value := uint64(len("false") - int(cell.Len))
		if value > 1 || binary.LittleEndian.Uint64(cell.padded(buf)[:])&(0xffffffffff>>(8*value)) != words[value] {
			return i
		}
		out[i] = value
	}
	return len(cells)
}

// stamps takes 2024-01-31T10:30:00 with up to six more digits, and then a Z if zoneLen is 1.
func stamps(out []uint64, buf []byte, cells []Span, zoneLen uint) int {
	const secondsEnd, mostPlaces = 19, 6
	const dateForm, clockForm, colons = 0x2d30302d30303030, 0x30303a30303a3030, 0x0000ff0000ff0000
	out = out[:len(cells)]
	for i, cell := range cells {
		text, rest := cell.padded(buf), uint(cell.Len)-zoneLen-secondsEnd
		if rest > mostPlaces+1 || rest == 1 || rest > 0 && text[secondsEnd] != '.' ||
			zoneLen > 0 && text[secondsEnd+rest] != 'Z' || text[10] != ' ' && text[10] != 'T' {
			return i
		}
		places := max(rest, 1) - 1
		date, clock := binary.LittleEndian.Uint64(text[:])^dateForm, binary.LittleEndian.Uint64(text[11:])^clockForm
		fraction := text.digitsAt(secondsEnd+1, places)
		if nonDigits(date)|nonDigits(clock)|nonDigits(fraction)|date&0xff0000ff00000000|clock&colons != 0 {
			return i
		}
		date, clock = date*10+date>>8, clock*10+clock>>8
		days, ok := epochDays(int(date&0xff*100+date>>16&0xff), int(date>>40&0xff), pair(text[8], text[9]))
		hour, minute, second := clock&0xff, clock>>24&0xff, clock>>48&0xff
		if !ok || hour > 23 || minute > 59 || second > 59 {
			return i
		}
		out[i] = uint64(days*microsPerDay) + (hour*3600+minute*60+second)*1e6 + eightDigits(fraction)*tens[mostPlaces-places]
	}
	return len(cells)
}
