package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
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
	var port string
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port = ReservePort(t)
		grpcPort := ReservePort(t)
		args = append(args, "-"+part+".port="+port, "-"+part+".port.grpc="+grpcPort)
		// No flag moves this socket.
		leftover := "/tmp/seaweedfs-" + part + "-grpc-" + grpcPort + ".sock"
		t.Cleanup(func() { _ = os.Remove(leftover) })
	}
	endpoint = "http://127.0.0.1:" + port
	server := exec.Command(program, args...)
	// By default the first write to each bucket waits for seven new volumes.
	server.Dir, server.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	// It answers listings before it has a volume to write to.
	client, bucket := minioClient(endpoint), new("ready")
	StartServer(t, server).Await(t, func() error {
		_, _ = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: bucket})
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: bucket, Body: strings.NewReader(*bucket)})
		return err
	})
	return endpoint, minioAccessKey, minioSecretKey
}
