package cachepath

import "testing"

const a, b = "0123456789abcdef0123456789abcdef", "ffffffffffffffffffffffffffffffff"

func TestNamesAreStableAndParse(t *testing.T) {
	entry := EntryName{a, b}
	for _, c := range []struct {
		name, golden string
		want         Name
	}{
		{entry.Column(12, 0, 31), "colcache-v1/entries/" + a + "/" + b + "/c12.g0-31", Name{ColumnFile, entry, 12}},
		{entry.Filters(12, 0, 31), "colcache-v1/entries/" + a + "/" + b + "/f12.g0-31", Name{ColumnFile, entry, 12}},
		{entry.Manifest(), "colcache-v1/entries/" + a + "/" + b + "/manifest", Name{ManifestFile, entry, 0}},
		{Block(a, 7), "colcache-v1/blocks/" + a + "/7", Name{Kind: BlockFile, Index: 7}},
		{TableRevision(a, 3), "colcache-v1/tables/" + a + "/0000000003", Name{Kind: TableFile}},
		{Leases + a, "colcache-v1/leases/" + a, Name{Kind: LeaseFile}},
		{Leases + a + "." + b, "colcache-v1/leases/" + a + "." + b, Name{Kind: LeaseFile}},
		{Uses + a, "colcache-v1/uses/" + a, Name{Kind: UseFile}},
		{Uploads + a + "/" + b, "colcache-v1/uploads/" + a + "/" + b, Name{Kind: UploadFile}},
		{Temporaries + "ba7816bf8f01cfea414140de5dae2223", "colcache-v1/tmp/ba7816bf8f01cfea414140de5dae2223", Name{Kind: TemporaryFile}},
	} {
		if got := Parse(c.name); c.name != c.golden || got != c.want {
			t.Errorf("%s parses as %+v, want %s and %+v", c.name, got, c.golden, c.want)
		}
	}
}

func TestNearMissesAreForeign(t *testing.T) {
	dir := EntryName{a, b}.Dir()
	for _, name := range []string{
		"", Root, Root + "entries", dir, dir + "manifest.bak", dir + "manifest/x", dir + "c1", dir + "c01.g0-1", dir + "c+1.g0-1",
		dir + "f1", dir + "cf1.g0-1", dir + "c1.g0-", dir + "c1.g0--1", dir + "c1.g0-1.csv", "x/" + dir + "manifest", Entries + a + "/notes/manifest",
		Entries + "0123456789ABCDEF0123456789ABCDEF/" + b + "/manifest", Blocks + a + "7", Blocks + a + "/-0",
		Leases + a + ".txt", Uses + a + "0", Temporaries + "mine",
	} {
		if got := Parse(name); got.Kind != Foreign {
			t.Errorf("%q parses as %+v", name, got)
		}
	}
}
