package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
)

const (
	defaultHelperLog = "/var/log/colcache.log"
	maxFailureText   = 64 << 10
)

// helperCall is the command line that mount(8) gives a helper:
// SOURCE DIR [-sfnv] [-o OPTIONS] [-t TYPE].
type helperCall struct {
	args     []string // for a mount in the foreground
	logFile  string
	fake     bool
	readOnly bool
}

func parseHelperCall(args []string) (helperCall, error) {
	call := helperCall{args: []string{"mount"}, logFile: defaultHelperLog}
	var operands []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case (arg == "-o" || arg == "-t") && i+1 < len(args):
			if i++; arg == "-o" {
				call.addOptions(args[i])
			}
		case strings.HasPrefix(arg, "-") && strings.Trim(arg[1:], "sfnv") == "":
			call.fake = call.fake || strings.Contains(arg, "f")
		default:
			operands = append(operands, arg)
		}
	}
	if len(operands) != 2 {
		return call, errors.New("usage: mount.colcache SOURCE MOUNTPOINT [-sfnv] [-o OPTIONS]")
	}
	if call.readOnly {
		// Last, so that it also overrides the config file and the environment.
		call.args = append(call.args, "--allow-write=false")
	}
	call.args = append(append(call.args, "--"), operands...)
	return call, nil
}

// addOptions turns fstab options into flags. Those meant for mount(8) and
// systemd are dropped: the mount is always nosuid and nodev, and ro without allow-write.
func (c *helperCall) addOptions(options string) {
	generic := []string{
		"", "defaults", "ro", "rw", "auto", "noauto", "nofail", "_netdev", "user", "users", "nouser", "comment",
		"suid", "nosuid", "dev", "nodev", "exec", "noexec", "atime", "noatime", "nodiratime", "relatime",
	}
	for option := range strings.SplitSeq(options, ",") {
		name, value, _ := strings.Cut(option, "=")
		c.readOnly = c.readOnly || name == "ro"
		if slices.Contains(generic, name) || strings.HasPrefix(strings.ToLower(name), "x-") {
			continue
		}
		if flag := strings.ReplaceAll(name, "_", "-"); flag == "log-file" {
			c.logFile = value
		} else {
			c.args = append(c.args, "--"+flag+option[len(name):])
		}
	}
}

// runMountHelper starts a mount in the background, and returns when it is ready or has failed.
func runMountHelper(ctx context.Context, args []string) error {
	call, err := parseHelperCall(args)
	if err != nil || call.fake {
		return err
	}
	log, err := os.OpenFile(call.logFile, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("option log-file: %w", err)
	}
	defer func() { _ = log.Close() }()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return fmt.Errorf("option log-file: %w", err)
	}
	err = startInBackground(ctx, call.args, log)
	if _, ended := errors.AsType[*exec.ExitError](err); ended {
		if text, _ := io.ReadAll(io.NewSectionReader(log, logStart, maxFailureText)); len(text) > 0 {
			return errors.New(strings.TrimPrefix(string(bytes.TrimSpace(text)), programName+": "))
		}
	}
	return err
}

// startInBackground waits for the new process as systemd would, on a notification socket.
func startInBackground(ctx context.Context, args []string, log *os.File) error {
	dir, err := os.MkdirTemp("", "colcache-notify-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	socket := filepath.Join(dir, "socket")
	notifications, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		return err
	}
	defer func() { _ = notifications.Close() }()
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	mount := &exec.Cmd{
		Path: executable, Args: append([]string{programName}, args...), Stdout: log, Stderr: log,
		Env: append(withHome(os.Environ()), "NOTIFY_SOCKET="+socket), SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := mount.Start(); err != nil {
		return err
	}
	outcome := make(chan error, 2)
	go func() { outcome <- awaitReady(notifications) }()
	go func() { outcome <- errors.Join(errors.New("the mount ended before it was ready"), mount.Wait()) }()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), mount.Process.Signal(syscall.SIGTERM))
	}
}

func awaitReady(notifications net.PacketConn) error {
	for message := make([]byte, len(daemon.SdNotifyReady)); ; {
		n, _, err := notifications.ReadFrom(message)
		if err != nil || string(message[:n]) == daemon.SdNotifyReady {
			return err
		}
	}
}

// withHome supplies what a mount unit lacks, and the AWS config and the default cache directory need.
func withHome(environment []string) []string {
	if current, err := user.Current(); err == nil && os.Getenv("HOME") == "" {
		return append(environment, "HOME="+current.HomeDir)
	}
	return environment
}
