package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/a2apush/a2apush/cmd/internal/terminal"
	"github.com/a2apush/a2apush/internal/api/admin"
)

type deadLettersCommand struct {
	adminFlags
	List    listDeadLetters    `cmd:"" default:"withargs" aliases:"ls" help:"List events that were given up on, newest first."`
	Show    showDeadLetter     `cmd:"" aliases:"get" help:"Show a dead letter."`
	Replay  replayDeadLetter   `cmd:"" help:"Send dead letters again, with the same event id and bytes."`
	Discard discardDeadLetters `cmd:"" aliases:"rm" help:"Remove dead letters for good, by id or by filter."`
}

type listDeadLetters struct {
	listFlags
	Agent   string `placeholder:"ID" help:"Only this agent's."`
	Webhook string `placeholder:"ID" help:"Only this webhook's."`
}

func (c *listDeadLetters) Run(ctx context.Context, o operator) error {
	return list[admin.DeadLetterPage, admin.DeadLetter]{
		"deadLetters", func(page admin.DeadLetterPage) ([]admin.DeadLetter, string) {
			return page.DeadLetters, page.NextPageToken
		},
		func(letters []admin.DeadLetter) {
			table(letters, func(d admin.DeadLetter) []string {
				return []string{d.ID, terminal.Time(&d.At), string(d.Reason), d.WebhookID, d.EventID}
			}, "DEAD LETTER", "AT", "REASON", "WEBHOOK", "EVENT")
		},
	}.print(ctx, o, c.listFlags, url.Values{"agent": {c.Agent}, "webhook": {c.Webhook}}, "dead-letters")
}

type showDeadLetter struct {
	ID string `arg:""`
}

func (c *showDeadLetter) Run(ctx context.Context, o operator) error {
	return get(ctx, o, printDeadLetter, "dead-letters", c.ID)
}

func printDeadLetter(d admin.DeadLetter) {
	fields("Dead letter", d.ID, "Event", d.EventID, "Reason", string(d.Reason), "Attempts", fmt.Sprint(d.Attempts),
		"Agent", d.AgentID, "Webhook", d.WebhookID, "Task", d.TaskID, "Sequence", fmt.Sprint(d.Sequence),
		"Stored", terminal.Time(&d.StoredAt), "Given up", terminal.Time(&d.At), "Body", string(d.Body))
}

type replayDeadLetter struct{ ids }

func (c *replayDeadLetter) Run(ctx context.Context, o operator) error {
	return c.each(func(id string) error {
		return post(ctx, o, func(admin.Replayed) { say("%s is queued again", id) }, "dead-letters", id, "replay")
	})
}

type discardDeadLetters struct {
	IDs []string `arg:"" optional:"" name:"id" sep:"none" help:"Dead letters. Leave them out to select by the flags."`
	bulkFlags
}

func (c *discardDeadLetters) Run(ctx context.Context, o operator) error {
	if len(c.IDs) == 0 {
		return runBulk(ctx, o, c.bulkFlags, false, func(d admin.Discarded) { say("%s: %d", c.verb("Discarded", "Would discard"), d.Discarded) }, "dead-letters", "discard")
	}
	if c.bulkFlags != (bulkFlags{}) {
		return errors.New("give either ids or flags, not both")
	}
	return ids{c.IDs}.each(func(id string) error {
		return post(ctx, o, func(admin.Discarded) { say("%s is discarded", id) }, "dead-letters", id, "discard")
	})
}
