//go:build engines

// Package engines tests twins under real query engines and a real HDFS. Each
// program starts once, and the tests run one at a time, as they are heavy.
package engines

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/tpch"
)

const (
	startTimeout = 4 * time.Minute
	// quickStart spares a short-lived JVM its optimizing compiler.
	quickStart = "-XX:TieredStopAtLevel=1"
)

var suite rig.Suite

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

// cachedLineitem is a store whose S3 cache holds lineitem.
func cachedLineitem(t *testing.T) *rig.Store {
	store, lineitem := rig.Mock(t), suite.Lineitem(t)
	store.Put(lineitem.Key, lineitem.Text)
	node := suite.Mount(t, store, "--s3-cache", rig.S3Cache)
	node.Warm("lineitem")
	node.Stop()
	return store
}

// freshNode has nothing but the S3 cache, so the store's traffic shows which columns it reads.
func freshNode(t *testing.T, store *rig.Store) *rig.Node {
	store.Reset()
	return suite.Mount(t, store, "--s3-cache", rig.S3Cache)
}

func wantRows(t *testing.T, what string, got, want [][]string) {
	t.Helper()
	if err := tpch.Compare(got, want); err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// server is a program that ends with the test, along with all that it started.
type server struct {
	logPath string
	exited  chan struct{}
}

func startServer(t *testing.T, cmd *exec.Cmd) *server {
	s := &server{logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(s.logPath)
	rig.Check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	rig.Check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // await reports an early end
		close(s.exited)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails only if all have ended
		<-s.exited
	})
	return s
}

// await returns once the log holds a text.
func (s *server) await(t *testing.T, text string) {
	t.Helper()
	for timeout := time.After(startTimeout); ; {
		log, err := os.ReadFile(s.logPath)
		rig.Check(t, err)
		if strings.Contains(string(log), text) {
			return
		}
		select {
		case <-time.After(200 * time.Millisecond):
			continue
		case <-s.exited:
		case <-timeout:
		}
		log, _ = os.ReadFile(s.logPath)
		t.Fatalf("the log never said %q:\n%s", text, log[max(0, len(log)-6000):])
	}
}
