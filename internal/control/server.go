package control

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/colcache/colcache/internal/mounttable"
	"github.com/colcache/colcache/internal/report"
)

const (
	maxDataReply = 1 << 20
	acceptPause  = 100 * time.Millisecond
)

// Backend does what the commands ask. Paths are relative to the mount.
type Backend interface {
	Status() report.Status
	Warm(ctx context.Context, paths []string, progress func(report.Progress)) error
	Evict(ctx context.Context, paths []string) error
	Explain(ctx context.Context, path string) ([]report.Explanation, error)
	Describe(ctx context.Context, path string) (report.Table, error)
	Exports(ctx context.Context, path string) ([]string, error)
	Export(ctx context.Context, key string, w io.Writer) error
}

// Server answers commands for one mount.
type Server struct {
	backend  Backend
	listener *net.UnixListener
	path     string
	socket   fs.FileInfo
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// Serve starts answering for mount, which this process serves.
func Serve(mount mounttable.Mount, backend Backend) (*Server, error) {
	server, err := serve(socketPath(mount), backend)
	if err != nil {
		return nil, fmt.Errorf("control socket: %w", err)
	}
	return server, nil
}

func serve(path string, backend Backend) (*Server, error) {
	if err := makePrivateDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	// The device number is this mount's now, so a socket of that name is left over.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	socket, err := os.Stat(path)
	if err = errors.Join(err, os.Chmod(path, 0o600)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	listener.SetUnlinkOnClose(false)
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{backend: backend, listener: listener, path: path, socket: socket, cancel: cancel}
	s.running.Go(func() { s.accept(ctx) })
	return s, nil
}

func makePrivateDir(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() || info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s must be a directory of this user's with mode 0700", dir)
	}
	return nil
}

// Close cancels the commands in progress and waits for them.
func (s *Server) Close() {
	// After an unmount, a new mount may already have the same device number and socket name.
	if current, err := os.Stat(s.path); err == nil && os.SameFile(current, s.socket) {
		_ = os.Remove(s.path)
	}
	s.cancel()
	_ = s.listener.Close()
	s.running.Wait()
}

func (s *Server) accept(ctx context.Context) {
	for ctx.Err() == nil {
		conn, err := s.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause) // out of descriptors, for now
			continue
		}
		s.running.Go(func() { s.answer(ctx, conn) })
	}
}

func (s *Server) answer(ctx context.Context, conn *net.UnixConn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if caller, err := peer(conn); err != nil || (caller.Uid != 0 && int(caller.Uid) != os.Geteuid()) {
		return
	}
	var req request
	if err := gob.NewDecoder(conn).Decode(&req); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	out := &replies{encoder: gob.NewEncoder(conn)}
	last, err := s.run(ctx, req, out)
	if err != nil {
		last = reply{Error: err.Error()}
	}
	last.Last = true
	_ = out.send(last) // fails only when nobody is left to tell
}

func (s *Server) run(ctx context.Context, req request, out *replies) (last reply, err error) {
	if req.Version != protocolVersion {
		return last, errors.New("the mount runs another version of colcache-mount; use that version, or mount again")
	}
	switch req.Operation {
	case opStatus:
		last.Status = s.backend.Status()
	case opWarm:
		err = s.backend.Warm(ctx, req.Paths, func(p report.Progress) { _ = out.send(reply{Progress: p}) })
	case opEvict:
		err = s.backend.Evict(ctx, req.Paths)
	case opExplain:
		last.Explanations, err = s.backend.Explain(ctx, req.Path)
	case opDescribe:
		last.Table, err = s.backend.Describe(ctx, req.Path)
	case opExports:
		last.Keys, err = s.backend.Exports(ctx, req.Path)
	case opExport:
		err = s.backend.Export(ctx, req.Path, out)
	default:
		err = fmt.Errorf("unknown command %q", req.Operation)
	}
	return last, err
}

// replies is safe for concurrent use, as gob.Encoder is.
type replies struct{ encoder *gob.Encoder }

func (r *replies) send(message reply) error { return r.encoder.Encode(message) }

func (r *replies) Write(p []byte) (written int, err error) {
	for data := range slices.Chunk(p, maxDataReply) {
		if err := r.send(reply{Data: data}); err != nil {
			return written, err
		}
		written += len(data)
	}
	return written, nil
}
