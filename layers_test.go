package a2apush_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/a2apush/a2apush/test/kit/assert"
)

const module = "github.com/a2apush/a2apush"

// layers are folders, from the top down. Code may import its own layer and those below.
var layers = [][]string{
	{"cmd/a2apush-bench", "test", "store/storetest"},
	{"cmd"},
	{"."},
	{"internal/api"},
	{"internal/platform"},
	{"internal/upstreams"},
	{"jsonrpc", "agentcard", "internal/hosted", "a2a/relay"},
	{"a2a", "internal/credentials"},
	{"internal/tasklog", "internal/idempotency"},
	{"internal/auth", "internal/httpapi"},
	{"internal/apierr"},
	{"push", "internal/keyring", "internal/pushjwt"},
	{"internal/limits", "internal/delivery", "internal/deliverylog"},
	{"internal/jobs", "internal/migrate", "internal/backup"},
	{"internal/db", "internal/egress", "internal/wire"},
	{"redisstore", "internal/embedded", "internal/tracing"},
	{"store", "internal/shares"},
	{"conformance"},
}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return within(pkg, folders...) })
}

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	for _, file := range sources(t) {
		from := path.Dir(file)
		if layerOf(from) < 0 {
			t.Errorf("%s is in no layer", file)
		}
		for _, spec := range assert.Must(parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)).Imports {
			rest, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			switch to := path.Join(".", rest); {
			case !ours:
			case layerOf(to) < layerOf(from):
				t.Errorf("%s imports %s, which is above it", file, spec.Path.Value)
			case within(to, "redisstore", "internal/embedded") && from != "." && from != "cmd/internal/stores" && layerOf(from) > 0:
				t.Errorf("%s imports %s, but only the root package and the commands that open a store may know which store is in use", file, spec.Path.Value)
			}
		}
	}
}

// sources lists the module's Go files, without tests.
func sources(t *testing.T) (files []string) {
	t.Helper()
	assert.NoError(t, fs.WalkDir(os.DirFS("."), ".", func(file string, _ fs.DirEntry, err error) error {
		if path.Base(file) == "node_modules" {
			return fs.SkipDir
		}
		if path.Ext(file) == ".go" && !strings.HasSuffix(file, "_test.go") {
			files = append(files, file)
		}
		return err
	}))
	return files
}
