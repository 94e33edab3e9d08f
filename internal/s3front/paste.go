package s3front

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/colcache/colcache/internal/base/report"
)

var (
	// sourceName finds a bucket, an access point or the last name of a directory.
	sourceName   = regexp.MustCompile(`accesspoint[/:]([^/]+)|^\w+://(?:arn:[\w-]+:s3:::)?([^/:]+)(?:/|$)|([^/]+)/*$`)
	notInBuckets = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
)

// BucketOf names the bucket that shows a source.
func BucketOf(source string) string {
	const shortest = 3
	name := ""
	if match := sourceName.FindStringSubmatch(source); match != nil {
		name = strings.Trim(notInBuckets.ReplaceAllString(strings.Join(match[1:], ""), "-"), ".-")
	}
	if len(name) < shortest {
		return strings.TrimPrefix(name+"-data", "-")
	}
	return name
}

// DuckDBSecret is the statement that points DuckDB at an endpoint, for its bucket only.
func DuckDBSecret(at *report.Endpoint, keys Keys) string {
	address, _ := url.Parse(at.URL) // Status made it
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	return fmt.Sprintf("CREATE SECRET colcache (TYPE s3, KEY_ID %s, SECRET %s, ENDPOINT %s, URL_STYLE 'path', USE_SSL %t, SCOPE %s);",
		quote(keys.Access), quote(keys.Secret), quote(address.Host), address.Scheme == "https", quote("s3://"+at.Bucket+"/"))
}

// Settings are the lines to paste into each client.
func Settings(at *report.Endpoint, keys Keys) string {
	return fmt.Sprintf(`DuckDB:
  %[1]s
  SET http_timeout = 3600; -- seconds, in case a conversion takes over two minutes

Spark with hadoop-aws, in spark-defaults.conf; its paths begin with s3a://:
  %[2]s.endpoint %[3]s
  %[2]s.endpoint.region us-east-1
  %[2]s.path.style.access true
  %[2]s.access.key %[4]s
  %[2]s.secret.key %[5]s

Trino, in a Hive catalog of its own:
  fs.native-s3.enabled=true
  s3.endpoint=%[3]s
  s3.region=us-east-1
  s3.path-style-access=true
  s3.aws-access-key=%[4]s
  s3.aws-secret-key=%[5]s

Polars:
  storage_options = {"aws_endpoint_url": %[3]q, "aws_region": "us-east-1", "aws_allow_http": %[6]q, "aws_access_key_id": %[4]q, "aws_secret_access_key": %[5]q}

PyArrow:
  filesystem = pyarrow.fs.S3FileSystem(endpoint_override=%[3]q, region="us-east-1", access_key=%[4]q, secret_key=%[5]q)
`, DuckDBSecret(at, keys), "spark.hadoop.fs.s3a.bucket."+at.Bucket, at.URL, keys.Access, keys.Secret, strconv.FormatBool(strings.HasPrefix(at.URL, "http:")))
}
