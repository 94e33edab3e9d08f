package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/colcache/colcache/internal/mountproc"
)

// hasRclone says in the results when it is missing.
func (h *harness) hasRclone(out *section) bool {
	_, err := exec.LookPath(h.Rclone)
	if err != nil {
		out.note("rclone was not found, so it was not compared; see --rclone.")
	}
	return err == nil
}

// onRclone mounts url with rclone and an empty cache for as long as use runs.
func (h *harness) onRclone(ctx context.Context, url string, flags []string, use func(*mountproc.Process) error) error {
	config, provider := h.store.config, "Other"
	if config.Endpoint == "" {
		provider = "AWS"
	}
	return h.inScratch(func(dir string) error {
		mountpoint := filepath.Join(dir, "mnt")
		cmd := exec.Command(h.Rclone, "mount", ":s3:"+strings.TrimPrefix(url, "s3://"), mountpoint, "--config=", "--read-only",
			"--s3-provider="+provider, "--s3-env-auth", "--s3-endpoint="+config.Endpoint, "--s3-region="+config.Region,
			fmt.Sprint("--s3-force-path-style=", config.PathStyle),
			"--vfs-cache-mode=full", "--cache-dir="+filepath.Join(dir, "cache"),
			// Without these, every file costs rclone a HEAD besides its GET.
			"--use-server-modtime", "--vfs-fast-fingerprint", "--no-checksum")
		cmd.Args = append(cmd.Args, flags...)
		mount, err := mountproc.Serve(ctx, cmd, mountpoint)
		if err != nil {
			return err
		}
		return errors.Join(use(mount), mount.Kill())
	})
}
