package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/a2apush/a2apush/test/bench/child"
)

// binary returns the absolute path of the a2apush to measure, which it builds unless one was named.
func (o Options) binary() (path string, err error) {
	switch {
	case o.Binary != "" && o.Profiles != "":
		return "", errors.New("only a binary that the benchmark builds can be profiled: leave out --binary or --cpuprofile")
	case o.Binary != "":
		if path, err = exec.LookPath(o.Binary); err != nil {
			return "", err
		}
		return filepath.Abs(path)
	case o.Profiles != "":
		path, err = child.BuildProfiled()
	default:
		path, err = child.Build()
	}
	if err != nil {
		return "", fmt.Errorf("building a2apush, which needs Go and a checkout unless --binary names one: %w", err)
	}
	return path, nil
}

// receiverURL stands for the receiver's first URL in a scenario's flags.
const receiverURL = "RECEIVER_URL"

// startBinary runs "a2apush serve" in front of the upstream agent. Its settings are the
// defaults, except that webhooks may be on loopback.
func (r *rig) startBinary(ctx context.Context, path string, more []string) error {
	const pem = "identity.pem"
	if err := os.WriteFile(filepath.Join(r.data, pem), r.identity.PEM(), 0o600); err != nil {
		return err
	}
	flags := []string{
		"--listen", "0", "--admin-listen", "0", "--tls-cert", pem, "--tls-key", pem, "--ca-file", pem, "--allow-private", child.Network,
		"--admin-token", r.secret, "--master-key", r.secret, "--upstream", r.relayed.Plain, "--upstream-header", "Authorization: Bearer " + r.secret,
	}
	if r.redis != nil {
		flags = append(flags, "--redis", r.redis.URL())
	}
	for _, flag := range more {
		flags = append(flags, strings.ReplaceAll(flag, receiverURL, r.receiverURLs[0]))
	}
	binary, err := child.StartBinary(ctx, path, r.data, flags)
	if err != nil {
		return err
	}
	r.server, r.Public, r.GRPC, r.Admin = binary, binary.Public, binary.GRPC, binary.Admin
	return nil
}
