package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/a2apush/a2apush/cmd/internal/client"
	"github.com/a2apush/a2apush/cmd/internal/terminal"
	"github.com/a2apush/a2apush/internal/api/admin"
)

// bulkFlags select the events to replay or discard.
type bulkFlags struct {
	filterFlags
	Host   string `env:"-" help:"Only those of webhooks at this host, with or without a port."`
	All    bool   `env:"-" help:"Act with no filter."`
	DryRun bool   `env:"-" help:"Only count them."`
}

// Validate refuses a blank filter, as from a shell variable that is not set. It would select everything.
func (bulkFlags) Validate(line *kong.Context) error {
	for _, given := range line.Path {
		if given.Flag == nil || !slices.Contains([]string{"agent", "task", "webhook", "host", "since", "until"}, given.Flag.Name) {
			continue
		}
		if admin.Unquoted(given.Flag.Target.String()) == "" {
			return fmt.Errorf("--%s is blank: give it a value, or leave it out", given.Flag.Name)
		}
	}
	return nil
}

func (f bulkFlags) verb(done, dry string) string {
	if f.DryRun {
		return dry
	}
	return done
}

// runBulk calls a bulk route, and prints its progress and its answer.
func runBulk[Answer any](ctx context.Context, o operator, f bulkFlags, delivered bool, forPeople func(Answer), path ...string) error {
	if f == (bulkFlags{}) {
		return errors.New("this would select everything: give a filter such as --agent or --since, --dry-run to count, or --all")
	}
	bulk := admin.Bulk{Filter: admin.Filter(f.filterFlags), Host: f.Host, Delivered: delivered, DryRun: f.DryRun}
	answer, err := client.Bulk[Answer](ctx, o.Client, client.AdminPath(path...), bulk, func(progress admin.Progress) {
		if progress.Done < progress.Total && !f.DryRun {
			terminal.Line(os.Stderr, "%d of %d", progress.Done, progress.Total)
		}
	})
	return present(o, answer, err, forPeople)
}

type replayCommand struct {
	adminFlags
	bulkFlags
	Delivered bool `env:"-" help:"Send what was delivered too, and not only dead letters."`
}

func (c *replayCommand) Run(ctx context.Context, o operator) error {
	return runBulk(ctx, o, c.bulkFlags, c.Delivered, func(r admin.Replayed) {
		say("%s: %d", c.verb("Queued again", "Would queue again"), r.Replayed)
		for _, reason := range slices.Sorted(maps.Keys(r.Skipped)) {
			say("Skipped (%s): %d", reason, r.Skipped[reason])
		}
		if r.Replayed == 0 && len(r.Skipped) == 0 {
			say("Nothing matches. If a webhook is suspended while its event still waits, `a2apush webhooks replay ID` sends that.")
		}
	}, "replay")
}
