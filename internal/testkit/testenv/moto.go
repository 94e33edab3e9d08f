package testenv

import (
	"net"
	"os/exec"
	"testing"
)

// Moto runs $COLCACHE_MOTO, a stand-in for AWS, on loopback until the test ends. What it returns waits for its URL.
func Moto(t testing.TB) func() (url string) {
	t.Helper()
	port := ReservePort(t)
	cmd := exec.Command(Program(t, "COLCACHE_MOTO"), "--host", "127.0.0.1", "--port", port)
	cmd.Env = []string{"HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true"}
	server := StartServer(t, cmd)
	return func() string {
		server.Await(t, func() error {
			conn, err := net.Dial("tcp", "127.0.0.1:"+port)
			if err != nil {
				return err
			}
			return conn.Close()
		})
		return "http://127.0.0.1:" + port
	}
}
