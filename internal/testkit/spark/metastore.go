package spark

import (
	_ "embed"
	"fmt"
	"html"
	"net"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed metastore.py
var metastoreScript string

// Metastore prepares a real Hive Metastore that keeps its files in dir. It cannot be kept from listening on every
// address, so it gets a network of its own behind a loopback socket. Calls wait there until it has started.
// The caller starts cmd, and then closes cmd.ExtraFiles[0].
func Metastore(python, dir string) (cmd *exec.Cmd, uri string, err error) {
	site := "<configuration>"
	for name, value := range map[string]string{
		"javax.jdo.option.ConnectionURL":        "jdbc:derby:metastore;create=true",
		"javax.jdo.option.ConnectionDriverName": "org.apache.derby.iapi.jdbc.AutoloadedDriver",
		"datanucleus.schema.autoCreateAll":      "true",
		"hive.metastore.schema.verification":    "false",
		"hive.async.log.enabled":                "false",
		"hive.metastore.warehouse.dir":          "file://" + filepath.Join(dir, "warehouse"),
	} {
		site += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, html.EscapeString(value))
	}
	if err := os.WriteFile(filepath.Join(dir, "hive-site.xml"), []byte(site+"</configuration>"), 0o600); err != nil {
		return nil, "", err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, "", err
	}
	defer listener.Close()
	socket, err := listener.File()
	cmd = exec.Command("unshare", "--map-root-user", "--net", python, "-c", metastoreScript)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = dir, Env(python), []*os.File{socket}
	return cmd, "thrift://" + listener.Addr().String(), err
}

// HiveSettings make a session use a metastore.
func HiveSettings(uri string) []string {
	return []string{"spark.sql.catalogImplementation=hive", "spark.hadoop.hive.metastore.uris=" + uri}
}
