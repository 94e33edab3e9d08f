package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/cenkalti/backoff/v5"
)

// SeaweedFS runs $COLCACHE_WEED on loopback until the test ends, or skips the test.
func SeaweedFS(t testing.TB) (endpoint, accessKey, secretKey string) {
	t.Helper()
	program, dir := Program(t, "COLCACHE_WEED"), t.TempDir()
	identities := filepath.Join(dir, "s3.json")
	text := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "Write", "List"]}]}`, minioAccessKey, minioSecretKey)
	if err := os.WriteFile(identities, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=" + dir, "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0", "-s3", "-s3.config=" + identities,
		"-s3.port.iceberg=0", "-filer.localSocket=" + dir + "/f", "-s3.localSocket=" + dir + "/s",
	}
	var listeners []net.Listener
	for _, flag := range []string{"master.port", "volume.port", "filer.port", "s3.port"} {
		for _, suffix := range []string{".grpc", ""} {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			listeners = append(listeners, listener)
			_, port, _ := net.SplitHostPort(listener.Addr().String())
			args = append(args, "-"+flag+suffix+"="+port)
		}
	}
	endpoint = "http://" + listeners[len(listeners)-1].Addr().String()
	for _, listener := range listeners {
		_ = listener.Close()
	}
	server := exec.Command(program, args...)
	// By default the first write to each bucket waits for seven new volumes.
	server.Dir, server.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	// It answers listings before it has a volume to write to.
	client, bucket := minioClient(endpoint), new("ready")
	_, err := backoff.Retry(t.Context(), func() (*s3.PutObjectOutput, error) {
		_, _ = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: bucket})
		return client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: bucket, Body: strings.NewReader(*bucket)})
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(2*time.Minute))
	if err != nil {
		t.Fatalf("SeaweedFS did not start: %v", err)
	}
	return endpoint, minioAccessKey, minioSecretKey
}
