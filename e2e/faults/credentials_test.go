package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/colcache/colcache/e2e/internal/rig"
)

func TestExpiredCredentialsFailQueriesUntilThereAreNewOnes(t *testing.T) {
	t.Parallel()
	process := func(expiry string) func(string) string {
		return func(key string) string {
			return fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": "made-up", "SessionToken": "made-up"%s}`, key, expiry)
		}
	}
	for name, content := range map[string]func(key string) string{
		"file": func(key string) string {
			return "[default]\naws_access_key_id = " + key + "\naws_secret_access_key = made-up\naws_session_token = made-up\n"
		},
		"process":                process(""),
		"process, revoked early": process(`, "Expiration": "` + time.Now().Add(12*time.Hour).UTC().Format(time.RFC3339) + `"`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, issued := newWorld(t, small), filepath.Join(t.TempDir(), "issued")
			issue := func(key string) {
				rig.Check(t, os.WriteFile(issued+".new", []byte(content(key)), 0o600))
				rig.Check(t, os.Rename(issued+".new", issued))
			}
			expireAllBut := func(key string) {
				w.inject(func(r *http.Request) bool {
					return !strings.Contains(r.Header.Get("Authorization"), "Credential="+key+"/")
				}, refuse(http.StatusBadRequest, "ExpiredToken"))
			}
			options := w.options("--s3-cache", s3Cache, "--metadata-ttl", "0s")
			setting := "AWS_SHARED_CREDENTIALS_FILE=" + issued
			if name != "file" {
				setting = "AWS_CONFIG_FILE=" + rig.Config(t, "[default]\ncredential_process = cat '"+issued+"'\n")
			}
			options.Env = append(options.Env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", setting)
			issue("FIRST")
			node := suite.MountWith(t, options)

			t.Log("replaced in time: no query notices")
			issue("SECOND")
			expireAllBut("SECOND")
			w.wantTwins(node)

			t.Log("replaced late")
			expireAllBut("THIRD")
			rig.WantMatch(t, "the query", <-ask(t, node, twinQuery(node)), "Error")
			rig.WantMatch(t, "status", node.Run("status", node.Dir), "ExpiredToken")
			issue("THIRD")
			rig.Eventually(t, "a query to work", func() bool {
				got := <-ask(t, node, twinQuery(node))
				if got != w.digest && !strings.Contains(got, "Error") {
					t.Errorf("the query gave %s", got)
				}
				return got == w.digest
			})
			rig.Eventually(t, "the uploads", func() bool { return len(w.cacheFiles().Manifests()) == small.files })
		})
	}
}
