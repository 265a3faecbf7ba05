package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/alecthomas/kong"

	"github.com/a2apush/a2apush/cmd/internal/client"
	"github.com/a2apush/a2apush/cmd/internal/terminal"
	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/platform/proof"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

type agentsCommand struct {
	adminFlags
	List    listAgents  `cmd:"" default:"withargs" aliases:"ls" help:"List agents, newest first."`
	Create  createAgent `cmd:"" help:"Register an approved agent, and print its token."`
	Show    showAgent   `cmd:"" aliases:"get" help:"Show an agent, with its reachability, tokens and proofs."`
	Tasks   agentTasks  `cmd:"" help:"List an agent's tasks."`
	Limits  agentLimits `cmd:"" help:"Show an agent's limits and what it uses of them, or set some for it alone."`
	Approve changeAgent `cmd:"" help:"Approve pending registrations."`
	Decline changeAgent `cmd:"" help:"Decline pending registrations."`
	Pause   changeAgent `cmd:"" help:"Hold agents' deliveries."`
	Resume  changeAgent `cmd:"" help:"Send what a pause has held."`
	Token   issueToken  `cmd:"" help:"Give an agent another token, and print it."`
	Revoke  revokeToken `cmd:"" help:"Revoke one of an agent's tokens."`
	Delete  deleteAgent `cmd:"" help:"Delete agents and all that they stored."`
}

type agentArgument struct {
	Agent string `arg:"" help:"The agent's id or address."`
}

type listAgents struct {
	listFlags
	Status string `help:"Only pending, approved, declined or expired ones."`
	Search string `short:"q" placeholder:"TEXT" help:"Only those whose name or address holds this."`
}

func (c *listAgents) Run(ctx context.Context, o operator) error {
	return list[admin.AgentPage, admin.Agent]{
		"agents", func(page admin.AgentPage) ([]admin.Agent, string) { return page.Agents, page.NextPageToken },
		func(agents []admin.Agent) {
			table(agents, func(a admin.Agent) []string {
				return []string{a.AgentID, statusOf(a), terminal.Time(&a.CreatedAt), a.Name}
			}, "AGENT", "STATUS", "REGISTERED", "NAME")
		},
	}.print(ctx, o, c.listFlags, url.Values{"status": {c.Status}, "q": {c.Search}}, "agents")
}

func statusOf(agent admin.Agent) string {
	if agent.Paused {
		return string(agent.Status) + ", paused"
	}
	return string(agent.Status)
}

type createAgent struct {
	Name    string `arg:""`
	CardURL string `placeholder:"URL" help:"Its agent card. It may point a registration webhook at that host."`
	MCPURL  string `name:"mcp-url" placeholder:"URL" help:"Its MCP server; likewise."`
	Runtime string `placeholder:"JSON" help:"Its runtimeCapabilities."`
}

func (c *createAgent) Run(ctx context.Context, o operator) error {
	application := registry.Application{Name: c.Name, CardURL: c.CardURL, MCPURL: c.MCPURL, RuntimeCapabilities: json.RawMessage(c.Runtime)}
	if c.Runtime != "" && !json.Valid(application.RuntimeCapabilities) {
		return errors.New(`--runtime must be JSON, such as {"deliveryModes":["a2a_push"]}`)
	}
	made, err := client.Call[registry.Registration](ctx, o.Client, http.MethodPost, client.AdminPath("agents"), application)
	return present(o, made, err, func(made registry.Registration) {
		fields("Agent", made.AgentID, "Address", made.Address, "Status", string(made.Status), "Token id", made.TokenID, "Token", made.Token)
		fmt.Print("\nThe token is shown only now.\nNext: a2apush listen --watch --agent-token TOKEN\n")
	})
}

type showAgent struct{ agentArgument }

func (c *showAgent) Run(ctx context.Context, o operator) error {
	return get(ctx, o, printAgent, "agents", c.Agent)
}

func printAgent(a admin.AgentDetail) {
	runtime := a.Runtime
	fields("Agent", a.AgentID, "Name", a.Name, "Address", a.Address, "Status", statusOf(a.Agent), "Registration", a.RegistrationID,
		"Registered", terminal.Time(&a.CreatedAt), "Decided", terminal.Time(&a.DecidedAt), "Expires", terminal.Time(a.ExpiresAt),
		"Card", a.CardURL, "MCP", a.MCPURL, "Presence", a.Presence+", "+a.Reachability,
		"Runtime", fmt.Sprintf("%s, by %s; messages %s; calls %s", runtime.Class, runtime.Route, runtime.Messages, runtime.Calls),
		"Callback held", string(runtime.CallbackHold), "Last active", terminal.Time(&runtime.LastActiveAt))
	section("Tokens", a.Tokens, func(tokens []admin.Token) {
		table(tokens, func(t admin.Token) []string {
			return []string{t.ID, terminal.Time(&t.CreatedAt), terminal.Time(&t.RevokedAt)}
		}, "TOKEN ID", "ISSUED", "REVOKED")
	})
	section("Proofs", a.Proofs, func(proofs []proof.Verification) {
		table(proofs, func(p proof.Verification) []string {
			return []string{p.ID, string(p.Method), p.Subject, string(p.Status), string(p.Reason)}
		}, "PROOF", "METHOD", "SUBJECT", "STATUS", "REASON")
	})
}

type agentTasks struct {
	agentArgument
	listFlags
}

func (c *agentTasks) Run(ctx context.Context, o operator) error {
	return printTasks(ctx, o, c.listFlags, url.Values{}, "agents", c.Agent, "tasks")
}

// changeAgent calls the route that has the subcommand's name.
type changeAgent struct{ ids }

func (c *changeAgent) Run(ctx context.Context, o operator, parsed *kong.Context) error {
	return c.each(func(id string) error {
		return post(ctx, o, func(a admin.Agent) { say("%s is %s", a.AgentID, statusOf(a)) }, "agents", id, parsed.Selected().Name)
	})
}

type issueToken struct{ agentArgument }

func (c *issueToken) Run(ctx context.Context, o operator) error {
	return post(ctx, o, func(issued registry.IssuedToken) { fields("Token id", issued.ID, "Token", issued.Token) }, "agents", c.Agent, "tokens")
}

type revokeToken struct {
	agentArgument
	TokenID string `arg:"" help:"As 'agents show' lists it."`
}

func (c *revokeToken) Run(ctx context.Context, o operator) error {
	return post(ctx, o, printDone, "agents", c.Agent, "tokens", c.TokenID, "revoke")
}

type deleteAgent struct{ ids }

func (c *deleteAgent) Run(ctx context.Context, o operator) error {
	return c.each(func(id string) error {
		done, err := client.Call[admin.Done](ctx, o.Client, http.MethodDelete, client.AdminPath("agents", id), struct{}{})
		return present(o, done, err, printDone)
	})
}

func printDone(done admin.Done) { say("%s is %s", done.ID, done.Status) }
