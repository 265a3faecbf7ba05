package agents

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/a2apush/a2apush/test/kit/needs"
)

// JSDir returns the npm folder, which has @a2a-js/sdk 1.3.0 as "a2a-js-1" and 0.3.14 as "a2a-js-0.3".
func JSDir() string {
	return filepath.Join(sourceDir(), "js")
}

// sourceDir asks the go command, because a build with -trimpath does not know where its files were.
var sourceDir = sync.OnceValue(func() string {
	dir, err := exec.Command("go", "list", "-find", "-f", "{{.Dir}}", "github.com/a2apush/a2apush/test/kit/agents").Output()
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(string(dir))
})

// nodeSettings is the argument of js/agent.js.
type nodeSettings struct {
	Legacy    bool    `json:"legacy"`
	Endpoint  string  `json:"endpoint"`
	Binding   Binding `json:"binding"`
	Streaming bool    `json:"streaming"`
	Push      bool    `json:"push"`
	PauseMS   int64   `json:"pauseMs"`
}

// startNode runs a JavaScript agent and returns a proxy to it. The process ends with its
// standard input, so it cannot outlive a test binary that is killed.
func startNode(t testing.TB, endpoint string, options Options) (handler http.Handler, release func()) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("starting the %s agent: %v", options.SDK, err)
		}
	}
	settings, err := json.Marshal(nodeSettings{
		Legacy: options.SDK == JSV03, Endpoint: endpoint, Binding: options.Binding,
		Streaming: options.Streaming, Push: options.Push, PauseMS: options.Pause.Milliseconds(),
	})
	must(err)
	var packages []string
	if options.Binding == GRPC {
		packages = []string{"@grpc/grpc-js"}
	}
	node := exec.Command(needs.NodeModules(t, JSDir(), packages...), filepath.Join(JSDir(), "agent.js"), string(settings))
	var complaints bytes.Buffer
	node.Stderr = &complaints
	stdin, err := node.StdinPipe()
	must(err)
	stdout, err := node.StdoutPipe()
	must(err)
	must(node.Start())
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = node.Wait()
		if t.Failed() && complaints.Len() > 0 {
			t.Logf("the %s agent said:\n%s", options.SDK, &complaints)
		}
	})
	addresses, err := bufio.NewReader(stdout).ReadString('\n')
	must(err)

	web, rpc, _ := strings.Cut(strings.TrimSpace(addresses), " ")
	handler = proxyTo(web)
	if options.Binding == GRPC {
		calls, http2 := proxyTo(rpc), &http.Transport{Protocols: new(http.Protocols)}
		http2.Protocols.SetUnencryptedHTTP2(true)
		calls.Transport = http2
		handler = routes(handler, "/", calls)
	}
	return handler, func() { _, _ = io.WriteString(stdin, "release\n") }
}

func proxyTo(address string) *httputil.ReverseProxy {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}
