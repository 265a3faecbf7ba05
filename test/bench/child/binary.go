package child

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/orphan"
)

const (
	logFile = "log"
	logTail = 2000
)

//go:embed profiler.go
var profiler string

// Build builds a2apush from the checkout that holds the working folder, and returns its path.
func Build() (string, error) { return binarytest.Build("a2apush", nil) }

// BuildProfiled is [Build] with one more file, which lets [Binary.Profile] work.
func BuildProfiled() (string, error) {
	folder, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/a2apush/a2apush/cmd/a2apush").Output()
	if err != nil {
		return "", err
	}
	file := filepath.Join(strings.TrimSpace(string(folder)), "profiler.go")
	return binarytest.Build("a2apush-profiled", map[string]string{file: strings.TrimPrefix(profiler, "//go:build ignore\n")})
}

// Binary is a running "a2apush serve".
type Binary struct {
	// GRPC is empty unless a flag asked for that listener.
	Public, GRPC, Admin string

	command *exec.Cmd
	input   io.Writer
	output  *bufio.Scanner
}

var listeners = regexp.MustCompile(`(?s)Agents +(\S+)(?:\s+gRPC +(\S+))?.*Admin +(http\S+).*Next: `)

// StartBinary runs "serve" with flags in dir, where it also writes its log, and returns once it is serving.
func StartBinary(ctx context.Context, path, dir string, flags []string) (*Binary, error) {
	log, err := os.Create(filepath.Join(dir, logFile))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	b := &Binary{command: exec.CommandContext(ctx, path, append([]string{"serve"}, flags...)...)}
	b.command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "A2APUSH_") })
	b.command.Dir, b.command.Stderr, b.command.SysProcAttr = dir, log, orphan.EndWithParent()
	if b.input, err = b.command.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := b.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := b.command.Start(); err != nil {
		return nil, err
	}
	b.output = bufio.NewScanner(output)
	var banner strings.Builder
	for b.output.Scan() {
		banner.WriteString(b.output.Text() + "\n")
		if match := listeners.FindStringSubmatch(banner.String()); match != nil {
			b.Public, b.GRPC, b.Admin = match[1], match[2], match[3]
			return b, nil
		}
	}
	b.Kill()
	return nil, errors.Join(fmt.Errorf("%s did not start", path), Logged(dir))
}

// Logged returns the end of what a binary in dir has logged, to go with an error. It is nil if there is no log.
func Logged(dir string) error {
	logged, _ := os.ReadFile(filepath.Join(dir, logFile)) // a side that is not the binary has none
	if len(logged) == 0 {
		return nil
	}
	return fmt.Errorf("its log ends: %s", logged[max(len(logged)-logTail, 0):])
}

// PID returns the process's id.
func (b *Binary) PID() int { return b.command.Process.Pid }

// Profile starts the CPU profile of a binary from [BuildProfiled]. The file is complete once stop has returned.
func (b *Binary) Profile(_ context.Context, path string) (stop func() error, err error) {
	return func() error { return b.tell("") }, b.tell(path)
}

func (b *Binary) tell(line string) error {
	if _, err := fmt.Fprintln(b.input, line); err != nil {
		return err
	}
	if !b.output.Scan() || b.output.Text() != "done" {
		return fmt.Errorf("the binary's profiler answered %q", b.output.Text())
	}
	return nil
}

// Kill ends the process and waits for it.
func (b *Binary) Kill() { kill(b.command) }
