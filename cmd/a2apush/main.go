// Command a2apush runs the server, and manages it from a shell.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/a2apush/a2apush/cmd/internal/terminal"
)

const envPrefix = "A2APUSH"

// The exit codes besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
	// exitUntested is for a conformance run that could not test push.
	exitUntested = 3
)

// commands are the subcommands. Each has a Run method, whose context ends at SIGINT or SIGTERM.
type commands struct {
	Serve  serveCommand  `cmd:"" group:"Run" help:"Run the server."`
	Demo   demoCommand   `cmd:"" group:"Run" help:"See verified pushes arrive through an outage, on a server of its own."`
	Listen listenCommand `cmd:"" group:"Run" help:"Run a webhook that verifies and prints pushes."`

	Status      statusCommand      `cmd:"" group:"Manage a server" help:"Count agents, waiting events and dead letters."`
	Show        showCommand        `cmd:"" group:"Manage a server" help:"Show whatever an id names."`
	Agents      agentsCommand      `cmd:"" group:"Manage a server" help:"List, create, approve, pause and delete agents."`
	Tasks       tasksCommand       `cmd:"" group:"Manage a server" help:"List, follow and cancel tasks."`
	Publish     publishCommand     `cmd:"" group:"Manage a server" help:"Put changes in agents' inboxes."`
	Deliveries  deliveriesCommand  `cmd:"" group:"Manage a server" help:"See when pushes were delivered, or why not and what the receiver answered."`
	Replay      replayCommand      `cmd:"" group:"Manage a server" help:"Send dead letters, or all that was delivered, again."`
	Webhooks    webhooksCommand    `cmd:"" group:"Manage a server" help:"See how deliveries are going, and restart them."`
	Endpoints   endpointsCommand   `cmd:"" group:"Manage a server" help:"Choose what an agent's webhooks get and how it is signed, and test them."`
	DeadLetters deadLettersCommand `cmd:"" group:"Manage a server" help:"List, replay and discard events that were given up on."`
	Keys        keysCommand        `cmd:"" group:"Manage a server" help:"List and rotate signing keys, and rotate the master key."`

	Backup  backupCommand  `cmd:"" group:"Look after a store" help:"Copy a store to a file while it serves."`
	Restore restoreCommand `cmd:"" group:"Look after a store" help:"Fill an empty store from a backup."`
	Migrate migrateCommand `cmd:"" group:"Look after a store" help:"Copy everything between a data folder and Redis."`
	Salvage salvageCommand `cmd:"" group:"Look after a store" help:"Copy what can be read of a damaged data folder, and say what is lost."`

	Check       checkCommand       `cmd:"" group:"Other" help:"See whether an A2A agent can be fronted, and how it deviates."`
	Conformance conformanceCommand `cmd:"" group:"Other" help:"Check any A2A server's push behaviour."`
	Version     versionCommand     `cmd:"" group:"Other" help:"Print the version."`

	ShowVersion kong.VersionFlag `name:"version" env:"-" help:"Print the version."`
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	forgetEmptyVariables()
	parser := kong.Must(&commands{},
		kong.Name("a2apush"),
		kong.Description("Push notifications for A2A tasks: stored before they are acknowledged, signed, in order and retried."),
		kong.DefaultEnvars(envPrefix),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		serveDefaults(), kong.Vars{"version": versionLine()},
	)
	if len(args) == 0 {
		args = []string{"help"}
	}
	if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	command, err := parser.Parse(args)
	if err != nil {
		complain(err)
		fmt.Fprintf(os.Stderr, "See: %s --help\n", commandOf(err))
		return exitUsage
	}
	if err := command.Run(); err != nil {
		complain(err)
		if errors.Is(err, errPushUntested) {
			return exitUntested
		}
		return exitFailure
	}
	return 0
}

func complain(err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		terminal.Line(os.Stderr, "a2apush: %s", line)
	}
}

// forgetEmptyVariables lets an empty variable, which compose files often pass, mean the default.
func forgetEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, envPrefix+"_") && strings.TrimSpace(value) == "" {
			_ = os.Unsetenv(name) // it cannot fail on Unix
		}
	}
}

// commandOf returns as much of the command as was understood before a parse error.
func commandOf(err error) string {
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context != nil && parse.Context.Selected() != nil {
		var words []string
		for command := parse.Context.Selected(); command != nil; command = command.Parent {
			words = append([]string{command.Name}, words...)
		}
		return strings.Join(words, " ")
	}
	return "a2apush"
}
