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
)

const envPrefix = "A2APUSH"

// The exit codes besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

// commands are the subcommands. Each has a Run method, whose context ends at SIGINT or SIGTERM.
type commands struct {
	Serve       serveCommand       `cmd:"" help:"Run the server."`
	Conformance conformanceCommand `cmd:"" help:"Check any A2A server's push behaviour."`
	Version     versionCommand     `cmd:"" help:"Print the version."`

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
		fmt.Fprintf(os.Stderr, "a2apush: %v\nSee: %s --help\n", err, commandOf(err))
		return exitUsage
	}
	if err := command.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "a2apush: %v\n", err)
		return exitFailure
	}
	return 0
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
