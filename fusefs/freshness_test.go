package fusefs

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestASlowListingDoesNotReviveOldEntries(t *testing.T) {
	const ttl = 300 * time.Millisecond
	files := map[string]*fakeFile{"last": {version: "1", data: []byte("old")}}
	for i := range 2000 {
		files[fmt.Sprint("early", i)] = &fakeFile{}
	}
	fake, dir := mountFake(t, ttl, files)
	listing := open(t, dir)
	_, err := listing.Readdirnames(1)
	check(t, err)

	fake.put("last", &fakeFile{version: "2", data: []byte("longer")})
	time.Sleep(ttl + ttl/10)
	_, err = listing.Readdirnames(-1)
	check(t, err)
	time.Sleep(ttl / 10) // the kernel rounds a timeout up to its tick
	info, err := os.Stat(dir + "/last")
	check(t, err)
	if info.Size() != int64(len("longer")) {
		t.Errorf("the size is still %d after the TTL", info.Size())
	}
}
