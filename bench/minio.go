package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// minio is a real server behind the embedded one, which still delays, paces and counts each request.
type minio struct {
	process  *exec.Cmd
	endpoint *url.URL
}

// startMinIO takes the keys that are in the environment.
func startMinIO(ctx context.Context, program, dir string) (*minio, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address, key, secret := free.Addr().String(), os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	m := &minio{exec.Command(program, "server", "--quiet", "--address", address, dir), &url.URL{Scheme: "http", Host: address}}
	m.process.Env = []string{"HOME=" + dir + "-home", "MINIO_ROOT_USER=" + key, "MINIO_ROOT_PASSWORD=" + secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
	if err := errors.Join(free.Close(), m.process.Start()); err != nil {
		return nil, err
	}
	client := s3.New(s3.Options{
		BaseEndpoint: new(m.endpoint.String()), Region: "us-east-1", UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(key, secret, ""),
		Retryer:     retry.AddWithMaxBackoffDelay(retry.AddWithMaxAttempts(retry.NewStandard(), 30), time.Second),
	})
	if _, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(embeddedBucket)}); err != nil {
		m.stop()
		return nil, fmt.Errorf("MinIO did not start: %w", err)
	}
	return m, nil
}

// proxy keeps each request's host, which is signed.
func (m *minio) proxy(http.Handler) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(m.endpoint)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return proxy
}

func (m *minio) stop() {
	_ = m.process.Process.Kill()
	_ = m.process.Wait() // it was killed
}
