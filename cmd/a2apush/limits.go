package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/a2apush/a2apush/cmd/internal/client"
	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/limits"
)

type agentLimits struct {
	agentArgument
	Changes []string `arg:"" optional:"" sep:"none" name:"limit=value" help:"Such as stored_bytes=10GiB or open_tasks=default."`
}

func (c *agentLimits) Run(ctx context.Context, o operator) error {
	if len(c.Changes) == 0 {
		return get(ctx, o, printLimits, "agents", c.Agent, "limits")
	}
	changes := admin.LimitChanges{}
	for _, change := range c.Changes {
		given, text, _ := strings.Cut(change, "=")
		name, err := limits.ParseName(given)
		if err != nil {
			return fmt.Errorf("%q %w", given, err)
		}
		if changes[string(name)], err = parseLimit(name, []byte(text)); err != nil {
			return fmt.Errorf("%s takes =VALUE or =default: %w", name, err)
		}
	}
	changed, err := client.Call[admin.AgentLimits](ctx, o.Client, http.MethodPost, client.AdminPath("agents", c.Agent, "limits"), changes)
	return present(o, changed, err, printLimits)
}

// parseLimit returns nil for the limit's default.
func parseLimit(name limits.Name, text []byte) (*int64, error) {
	if squeeze(text) == "default" {
		return nil, nil
	}
	if name == limits.StoredBytes {
		var size byteSize
		err := size.UnmarshalText(text)
		return new(int64(size)), err
	}
	var number count
	err := number.UnmarshalText(text)
	return new(int64(number)), err
}

func printLimits(agent admin.AgentLimits) {
	table(agent.Limits, func(limit admin.Limit) []string {
		show := func(number int64) string { return strconv.FormatInt(number, 10) }
		if limit.Name == limits.StoredBytes {
			show = byteCount
		}
		used, source := "", limit.Flag
		if limit.Used != nil {
			used = show(*limit.Used)
		}
		if limit.Overridden {
			source = "the operator, in place of " + show(limit.Default)
		}
		return []string{string(limit.Name), used, show(limit.Limit), source}
	}, "NAME", "USED", "LIMIT", "SET BY")
}
