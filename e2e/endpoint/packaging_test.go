package endpoint

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/colcache/colcache/e2e/internal/rig"
	"github.com/colcache/colcache/internal/testkit/mountproc"
	"github.com/colcache/colcache/internal/testkit/testenv"
)

type container struct {
	Args  []string
	Env   []struct{ Name, Value string }
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Probe struct {
		TCP struct{ Port string } `yaml:"tcpSocket"`
	} `yaml:"readinessProbe"`
	Volumes []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

// deploy runs the Deployment's container with no other variable, not even HOME. It gives the address of each named port.
func deploy(t *testing.T, store *rig.Store) (server *rig.Server, ports map[string]string) {
	text, err := os.ReadFile("../../packaging/deployment.yaml")
	rig.Check(t, err)
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	rig.Check(t, yaml.Unmarshal(text, &deployment))
	c, options := deployment.Spec.Template.Spec.Containers[0], store.Options()
	ports, swaps := map[string]string{}, []string{"s3://my-bucket", options.Source}
	for _, port := range c.Ports {
		ports[port.Name] = "127.0.0.1:" + testenv.ReservePort(t)
		swaps = append(swaps, ":"+strconv.Itoa(port.Number), ports[port.Name])
	}
	for _, volume := range c.Volumes {
		swaps = append(swaps, volume.Path, testenv.PublicDir(t))
	}
	here := strings.NewReplacer(swaps...)
	binary, user := suite.Product().Unprivileged(t)
	cmd := exec.Command(string(binary))
	for _, arg := range c.Args {
		cmd.Args = append(cmd.Args, here.Replace(arg))
	}
	cmd.Args, cmd.Env = append(cmd.Args, options.Flags...), append(mountproc.KeyVariables(), options.Env...)
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+here.Replace(variable.Value))
	}
	cmd.Env = append(cmd.Env, "AWS_EC2_METADATA_DISABLED=true")
	process, err := mountproc.Start(cmd, user)
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, process.Stop()) })
	at, err := process.AwaitEndpoint(t.Context())
	rig.Check(t, err)
	probe, err := net.Dial("tcp", ports[c.Probe.TCP.Port])
	rig.Check(t, err)
	rig.Check(t, probe.Close())
	return rig.ServerAt(t, at), ports
}

func TestTheDeploymentServesAndFeedsTheDashboard(t *testing.T) {
	t.Parallel()
	store := rig.Mock(t)
	store.Put("warehouse/t/a.csv", numbers(3))
	server, ports := deploy(t, store)
	if server.URL != "http://"+ports["s3"] {
		t.Errorf("it serves at %s, and its ports are %v", server.URL, ports)
	}
	wantRows(t, server.Ask(http.MethodGet, keysBelow(t, server, "@parquet/t/")[0]).Body, 3)

	response, err := http.Get("http://" + ports["metrics"] + "/metrics") //nolint:bodyclose // AnswerOf closes it
	metrics := rig.AnswerOf(t, response, err).Body
	text, err := os.ReadFile("../../packaging/grafana.json")
	rig.Check(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if rig.Check(t, json.Unmarshal(text, &dashboard)); len(dashboard.Panels) == 0 {
		t.Error("the dashboard has no panels")
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			var labels []string
			if by := regexp.MustCompile(`by \((.*?)\)`).FindStringSubmatch(target.Expr); by != nil {
				labels = strings.Split(by[1], ", ")
			}
			for _, name := range regexp.MustCompile(`(\w+)\{`).FindAllStringSubmatch(target.Expr, -1) {
				sample := regexp.MustCompile(`(?m)^` + name[1] + `[{ ].*`).FindString(metrics)
				rig.WantMatch(t, "the sample for "+target.Expr, sample, append(labels, name[1])...)
			}
		}
	}
}
