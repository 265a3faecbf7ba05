package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/cmd/internal/client"
	"github.com/a2apush/a2apush/cmd/internal/terminal"
	"github.com/a2apush/a2apush/internal/apierr"
)

const defaultAdminAddress = "127.0.0.1:8081"

// adminFlags are those of every command that calls the admin API.
type adminFlags struct {
	Data       string `default:"${data}" help:"The server's data folder, which holds its admin token and URL."`
	AdminURL   string `placeholder:"URL" help:"The admin listener. Defaults to the one noted in --data, or else ${admin}."`
	AdminToken string `placeholder:"TOKEN" help:"Defaults to the one in --data."`
	CAFile     string `name:"ca-file" placeholder:"FILE" help:"PEM certificate authorities to trust, besides the system's."`
	JSON       bool   `name:"json" help:"Print JSON."`
}

// operator is the admin API, and how to print its answers.
type operator struct {
	client.Client
	json bool
}

// ProvideOperator is how kong gives a command's Run method its operator.
func (f *adminFlags) ProvideOperator() (o operator, err error) {
	token := f.AdminToken
	if token == "" {
		token, err = a2apush.ReadSecret(f.Data, a2apush.AdminTokenFile)
		if errors.Is(err, os.ErrNotExist) {
			return o, fmt.Errorf("there is no admin token in %s: run `a2apush serve` here first, or give the server's --data or --admin-token", filepath.Clean(f.Data))
		} else if err != nil {
			return o, err
		}
	}
	noted, _ := a2apush.ReadSecret(f.Data, adminURLFile) // it is only a default
	roots, err := trustedCAs(f.CAFile)
	if err != nil {
		return o, err
	}
	if o.Client, err = client.New(cmp.Or(f.AdminURL, noted, defaultAdminAddress), token, roots); err != nil {
		return o, fmt.Errorf("--admin-url %w", err)
	}
	o.json = f.JSON
	return o, nil
}

// explain adds the fix to errors that come from calling the wrong place, or with the wrong token.
func (o operator) explain(err error) error {
	refusal, refused := errors.AsType[*client.Refusal](err)
	switch {
	case errors.Is(err, client.ErrUnreachable):
		return fmt.Errorf("%w: start `a2apush serve`, or give its admin listener as --admin-url", err)
	case refused && refusal.Status == http.StatusUnauthorized:
		return fmt.Errorf("%s refused the admin token: give that server's --data or --admin-token", o.URL)
	case refused && refusal.Message == apierr.NotFound("route").Message:
		return fmt.Errorf("%s has no admin API: --admin-url must be the admin listener, not the agents'", o.URL)
	}
	return err
}

// present prints an answer as JSON, or for people.
func present[Answer any](o operator, answer Answer, err error, forPeople func(Answer)) error {
	if err != nil {
		return o.explain(err)
	}
	if o.json {
		return terminal.JSON(os.Stdout, answer)
	}
	forPeople(answer)
	return nil
}

// get reads an admin route and prints its answer.
func get[Answer any](ctx context.Context, o operator, forPeople func(Answer), path ...string) error {
	answer, err := client.Get[Answer](ctx, o.Client, client.AdminPath(path...))
	return present(o, answer, err, forPeople)
}

// post calls an admin route that takes no body, and prints its answer.
func post[Answer any](ctx context.Context, o operator, forPeople func(Answer), path ...string) error {
	answer, err := client.Post[Answer](ctx, o.Client, client.AdminPath(path...))
	return present(o, answer, err, forPeople)
}

// ids are the arguments of a command that acts on several things.
type ids struct {
	IDs []string `arg:"" name:"id" sep:"none" help:"One or more."`
}

// each acts on every id, even after one has failed.
func (c ids) each(act func(id string) error) error {
	var failures []error
	for _, id := range c.IDs {
		if err := act(id); err != nil && len(c.IDs) > 1 {
			failures = append(failures, fmt.Errorf("%s: %w", id, err))
		} else {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

type listFlags struct {
	Limit count `placeholder:"N" help:"List at most so many. Defaults to all."`
}

// list is a list of the admin API. name is its member in JSON.
type list[Page, Item any] struct {
	name   string
	unpack func(Page) (items []Item, nextPageToken string)
	table  func([]Item)
}

func (l list[Page, Item]) print(ctx context.Context, o operator, flags listFlags, query url.Values, path ...string) error {
	items, more, err := client.List(ctx, o.Client, client.AdminPath(path...), query, int(flags.Limit), l.unpack)
	if more {
		defer terminal.Line(os.Stderr, "There are more: raise --limit.")
	}
	return present(o, map[string][]Item{l.name: items}, err, func(map[string][]Item) { l.table(items) })
}

func table[Item any](items []Item, row func(Item) []string, header ...string) {
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	terminal.Table(os.Stdout, rows...)
}

// section prints a table under a title, unless it is empty.
func section[Item any](title string, items []Item, table func([]Item)) {
	if len(items) > 0 {
		fmt.Printf("\n%s\n", title)
		table(items)
	}
}

func say(format string, args ...any) { terminal.Line(os.Stdout, format, args...) }

func fields(labelsAndValues ...string) { terminal.Fields(os.Stdout, labelsAndValues...) }
