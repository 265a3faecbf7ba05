// Package needs lets a test say which programs besides Go it needs. Without them the test
// is skipped with the reason, except under scripts/test, where nothing may be skipped.
package needs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Program returns the path of the first of names that is installed.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, strings.Join(names, " or ")+" is not installed")
	return ""
}

// NodeModules returns the path of node, provided that dir's npm packages are installed.
func NodeModules(t testing.TB, dir string) string {
	t.Helper()
	node := Program(t, "node")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		missing(t, "the npm packages in "+dir+" are not installed")
	}
	return node
}

func missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("A2APUSH_TEST_EVERYTHING") != "" {
		t.Fatal(why)
	}
	announce(fmt.Sprintf("SKIP %s: %s; scripts/test installs it\n", t.Name(), why))
	t.Skip(why)
}

// announce writes to the terminal, because go test hides the output of packages that pass.
// Without a terminal it uses the go command's own standard error, where the system shows it.
func announce(line string) {
	if out := console(); out != nil {
		_, _ = out.WriteString(line)
	}
}

var console = sync.OnceValue(func() *os.File {
	for _, path := range []string{"/dev/tty", fmt.Sprintf("/proc/%d/fd/2", os.Getppid())} {
		if out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			return out
		}
	}
	return nil
})
