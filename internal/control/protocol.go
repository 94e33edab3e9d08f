// Package control carries commands to a running mount, over a Unix socket that
// only the mount's user and root can reach. A connection holds one request and
// its replies; closing it cancels the request.
package control

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/colcache/colcache/internal/mounttable"
	"github.com/colcache/colcache/internal/report"
)

const protocolVersion = 1

type operation string

const (
	opStatus   operation = "status"
	opWarm     operation = "warm"
	opEvict    operation = "evict"
	opExplain  operation = "explain"
	opDescribe operation = "describe"
	opExports  operation = "exports"
	opExport   operation = "export"
)

type request struct {
	Version   int
	Operation operation
	Path      string
	Paths     []string
}

// reply is progress or data until Last, which holds the result. A stream that
// ends without it was cut short.
type reply struct {
	Progress report.Progress
	Data     []byte

	Last         bool
	Error        string
	Status       report.Status
	Explanations []report.Explanation
	Table        report.Table
	Keys         []string
}

// socketPath depends on the mount table alone, since a service and a login
// shell share no environment.
func socketPath(mount mounttable.Mount) string {
	dir := "/run/colcache"
	if mount.Owner != 0 {
		dir = fmt.Sprintf("/tmp/colcache-%d", mount.Owner)
	}
	return filepath.Join(dir, mount.Device+".sock")
}

// peer returns the process at the other end.
func peer(conn *net.UnixConn) (*unix.Ucred, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var credentials *unix.Ucred
	var socketErr error
	err = raw.Control(func(fd uintptr) {
		credentials, socketErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return credentials, errors.Join(err, socketErr)
}
