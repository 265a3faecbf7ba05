package console

import (
	"context"
	"errors"
	"maps"
	"net/url"

	"github.com/a2apush/a2apush/internal/api/admin"
)

const (
	pageSize = 25
	// glimpseSize is how much of a list another page shows.
	glimpseSize = 6
)

// agentName is how an agent is shown. Name is empty for a user of a server without a registry.
type agentName struct{ ID, Name string }

func (c *Console) nameOf(ctx context.Context, id string) (agentName, error) {
	if id == "" {
		return agentName{}, nil
	}
	agent, err := c.options.Registry.Get(ctx, id)
	if err == nil {
		return agentName{agent.ID, agent.Name}, nil
	}
	if admin.IsNotFound(err) {
		err = nil
	}
	return agentName{ID: id}, err
}

// row is a record with its agent, which is zero where the page has named the agent already.
type row[Record any] struct {
	Record Record
	Agent  agentName
}

// list is a page of records.
type list[Record any] struct {
	Rows []row[Record]
	// Agent is set if all the records are one agent's.
	Agent agentName
	Tabs  []link
	pager
}

// pager holds the addresses of a list's first and next pages, where they are not this one.
type pager struct{ First, Next string }

func (r *request) page() admin.Page { return admin.Page{Size: pageSize, Token: r.FormValue("page")} }

// errPastEnd leads back to a list's first page. A later page is left empty when its last row is
// acted on, and would then say that the whole list is.
var errPastEnd = errors.New("the page is past the end of its list")

// pager returns the links around a page that has so many rows.
func (r *request) pager(rows int, nextToken string) (p pager, err error) {
	if r.FormValue("page") != "" {
		if rows == 0 && nextToken == "" {
			return p, errPastEnd
		}
		p.First = r.with("page", "")
	}
	if nextToken != "" {
		p.Next = r.with("page", nextToken)
	}
	return p, nil
}

// moreAt leads from a glimpse to the whole list, if that has more.
func moreAt(route string, query url.Values, nextToken string) pager {
	if nextToken == "" {
		return pager{}
	}
	return pager{Next: addressOf(route, query)}
}

// addressOf leaves out the parameters that are empty.
func addressOf(route string, query url.Values) string {
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: Root + route, RawQuery: query.Encode()}).RequestURI()
}

// filtered returns the first page of the list with one filter set, or lifted if value is empty.
func (r *request) filtered(name, value string) string {
	return withParam(*pageAt(r.with("page", "")), name, value)
}

// tabs returns a link for each value of a parameter.
func (r *request) tabs(name string, choices ...choice) []link {
	links := make([]link, len(choices))
	for i, choice := range choices {
		links[i] = link{choice.label, r.filtered(name, choice.value), r.FormValue(name) == choice.value}
	}
	return links
}

type choice struct{ value, label string }

// listOf makes a list of records, which are all one agent's if agent is set.
func listOf[Record any](ctx context.Context, c *Console, agent string, records []Record, owner func(Record) string) (l list[Record], err error) {
	if l.Agent, err = c.nameOf(ctx, agent); err != nil {
		return l, err
	}
	names := map[string]agentName{}
	for _, record := range records {
		id := owner(record)
		if _, known := names[id]; !known && agent == "" {
			if names[id], err = c.nameOf(ctx, id); err != nil {
				return l, err
			}
		}
		l.Rows = append(l.Rows, row[Record]{record, names[id]})
	}
	return l, nil
}
