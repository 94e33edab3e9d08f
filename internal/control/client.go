package control

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"

	"github.com/colcache/colcache/internal/mounttable"
	"github.com/colcache/colcache/internal/report"
)

// Client sends commands to one mount. Its methods are those of Backend.
type Client struct {
	mount  mounttable.Mount
	socket string
}

// NewClient does not connect; each command does.
func NewClient(mount mounttable.Mount) *Client {
	return &Client{mount: mount, socket: socketPath(mount)}
}

func (c *Client) dial() (conn *net.UnixConn, pid int, err error) {
	conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: c.socket})
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, 0, fmt.Errorf("%s takes commands only from user %d, who mounted it", c.mount.Dir, c.mount.Owner)
	case err != nil && c.mount.Dead():
		return nil, 0, fmt.Errorf("the process behind %s has ended; mount it again, or unmount it", c.mount.Dir)
	case err != nil:
		return nil, 0, fmt.Errorf("reach the mount at %s: %w", c.mount.Dir, err)
	}
	server, err := peer(conn)
	if err == nil && int(server.Uid) != c.mount.Owner {
		err = fmt.Errorf("%s is not served by the owner of %s", c.socket, c.mount.Dir)
	}
	if err != nil {
		return nil, 0, errors.Join(err, conn.Close())
	}
	return conn, int(server.Pid), nil
}

// call returns the last reply, and hands each earlier one to partial.
func (c *Client) call(ctx context.Context, req request, partial func(reply) error) (reply, error) {
	conn, _, err := c.dial()
	if err != nil {
		return reply{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	req.Version = protocolVersion
	if err := gob.NewEncoder(conn).Encode(req); err != nil {
		return reply{}, c.cutShort(ctx, err)
	}
	for decoder := gob.NewDecoder(conn); ; {
		var message reply
		switch err := decoder.Decode(&message); {
		case err != nil:
			return reply{}, c.cutShort(ctx, err)
		case message.Error != "":
			return reply{}, errors.New(message.Error)
		case message.Last:
			return message, nil
		case partial != nil:
			if err := partial(message); err != nil {
				return reply{}, err
			}
		}
	}
}

func (c *Client) cutShort(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("the mount at %s stopped answering: %w", c.mount.Dir, err)
}

// PID returns the mount's process, or 0 if it is in another PID namespace.
func (c *Client) PID() (int, error) {
	conn, pid, err := c.dial()
	if err != nil {
		return 0, err
	}
	return pid, conn.Close()
}

// Status returns the mount's counters.
func (c *Client) Status(ctx context.Context) (report.Status, error) {
	last, err := c.call(ctx, request{Operation: opStatus}, nil)
	return last.Status, err
}

// Warm returns when paths are converted and in every tier.
func (c *Client) Warm(ctx context.Context, paths []string, progress func(report.Progress)) error {
	_, err := c.call(ctx, request{Operation: opWarm, Paths: paths}, func(message reply) error {
		progress(message.Progress)
		return nil
	})
	return err
}

// Evict drops what is cached for paths.
func (c *Client) Evict(ctx context.Context, paths []string) error {
	_, err := c.call(ctx, request{Operation: opEvict, Paths: paths}, nil)
	return err
}

// Explain says how the sources at or below path are read.
func (c *Client) Explain(ctx context.Context, path string) ([]report.Explanation, error) {
	last, err := c.call(ctx, request{Operation: opExplain, Path: path}, nil)
	return last.Explanations, err
}

// Describe returns the table at path.
func (c *Client) Describe(ctx context.Context, path string) (report.Table, error) {
	last, err := c.call(ctx, request{Operation: opDescribe, Path: path}, nil)
	return last.Table, err
}

// Exports returns the keys of the sources at or below path.
func (c *Client) Exports(ctx context.Context, path string) ([]string, error) {
	last, err := c.call(ctx, request{Operation: opExports, Path: path}, nil)
	return last.Keys, err
}

// Export writes one source to w as compact Parquet.
func (c *Client) Export(ctx context.Context, key string, w io.Writer) error {
	_, err := c.call(ctx, request{Operation: opExport, Path: key}, func(message reply) error {
		_, err := w.Write(message.Data)
		return err
	})
	return err
}
