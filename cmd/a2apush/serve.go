package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/cmd/internal/node"
	"github.com/a2apush/a2apush/cmd/internal/stores"
	"github.com/a2apush/a2apush/internal/api/console"
	"github.com/a2apush/a2apush/internal/keyring"
	"github.com/a2apush/a2apush/internal/tracing/otlp"
)

// adminURLFile, in the data folder, tells the admin commands where the server listens.
const adminURLFile = "admin-url"

func (c *serveCommand) Run(ctx context.Context, parsed *kong.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	config, file, err := c.load(parsed)
	if err != nil {
		return err
	}
	options := config.Options
	slog.SetDefault(options.Logger)
	provider, flushSpans := otlp.Start(ctx, a2apush.Version(), options.Logger)
	defer flushSpans()
	config.Options.TracerProvider = provider
	n, err := node.Open(ctx, config)
	if _, absent := os.Stat(filepath.Join(options.Data, stores.NextKeyFile)); absent == nil && errors.Is(err, keyring.ErrWrongMasterKey) {
		return fmt.Errorf("%w: a rotation was cut short, so run `a2apush keys rotate-master` again", err)
	} else if err != nil {
		return file.Locate(withKeyAdvice(err))
	}
	if options.Redis == "" || options.AdminToken == "" { // otherwise nothing is kept on this disk
		if err := a2apush.WriteSecret(options.Data, adminURLFile, n.Admin.URL); err != nil {
			options.Logger.Warn("the admin commands will need --admin-url", "error", err)
		}
	}
	warnOfExposure(n, options)
	fmt.Print(banner(n, options))

	go c.reloadOn(hangups, parsed, n)
	context.AfterFunc(ctx, func() { options.Logger.Info("stopping; signal again to stop at once") })
	if err := n.Run(ctx); err != nil {
		return err
	}
	options.Logger.Info("stopped")
	return nil
}

func (c *serveCommand) reloadOn(hangups <-chan os.Signal, parsed *kong.Context, n *node.Node) {
	for range hangups {
		config, file, err := c.load(parsed)
		if err == nil {
			err = file.Locate(n.Reload(config))
		}
		if err != nil {
			slog.Error("could not reload, so nothing has changed", "error", err)
		} else {
			slog.Info("reloaded the upstreams and certificates; other settings need a restart", "upstreams", len(config.Options.Upstreams))
		}
	}
}

func withKeyAdvice(err error) error {
	if errors.Is(err, keyring.ErrWrongMasterKey) {
		return fmt.Errorf("%w: give the key that the store was set up with, or last rotated to, as --master-key or A2APUSH_MASTER_KEY", err)
	}
	return err
}

func warnOfExposure(n *node.Node, options a2apush.Options) {
	if !n.Admin.Loopback() {
		options.Logger.Warn("the admin listener is not on loopback: keep it off the public network", "address", n.Admin.Addr().String())
	}
	if options.EgressProxy == "" && os.Getenv("HTTPS_PROXY")+os.Getenv("https_proxy") != "" {
		options.Logger.Warn("HTTPS_PROXY has no effect on webhooks and proofs: to send them through a proxy, set --egress-proxy")
	}
	if n.Public.Everywhere() && options.PublicURL == "" {
		options.Logger.Warn("cards name a URL that only this machine can reach: set --public-url", "url", n.Server.URL())
	}
}

func banner(n *node.Node, options a2apush.Options) string {
	var text strings.Builder
	line := func(label, value string) { fmt.Fprintf(&text, "  %-12s %s\n", label, value) }
	text.WriteString("a2apush is serving\n\n")
	line("Agents", n.Public.URL)
	if n.GRPC != nil {
		line("gRPC", n.GRPC.Addr().String())
	}
	line("Agent card", n.Server.URL()+"/.well-known/agent-card.json")
	for _, upstream := range options.Upstreams {
		if upstream.Name != "" {
			line("Upstream", n.Server.URL()+"/agents/"+strings.ToLower(upstream.Name))
		}
	}
	line("JWT issuer", n.Server.Issuer())
	line("Admin", n.Admin.URL)
	line("Console", n.Admin.URL+console.Root)

	flags := ""
	if options.AdminToken == "" {
		line("Admin token", "in "+filepath.Join(options.Data, a2apush.AdminTokenFile))
		if options.Data != a2apush.DefaultData {
			flags = " --data " + shellWord(options.Data)
		}
	} else {
		line("Admin token", "as given; other commands need it as A2APUSH_ADMIN_TOKEN")
		flags = " --admin-url " + shellWord(n.Admin.URL)
	}
	if options.Redis == "" {
		line("Store", "embedded, in "+options.Data)
	} else {
		line("Store", "Redis")
	}
	if len(options.AllowPrivate) == 0 {
		line("Webhooks", "public HTTPS only; for one on this machine, add --allow-private 127.0.0.1")
	}
	if modes := options.Callers.Auth; len(modes) == 0 || slices.Contains(modes, "token") {
		fmt.Fprintf(&text, "\nNext: a2apush agents create my-agent%s\n", flags)
	} else {
		text.WriteString("\nNext: give callers this server's URL in place of the agent's\n")
	}
	return text.String()
}

// shellWord quotes text if a shell would not take it as one word.
func shellWord(text string) string {
	if strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_-./:") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
