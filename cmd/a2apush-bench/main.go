// Command a2apush-bench measures a2apush beside the official Go SDK's server.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/a2apush/a2apush/test/bench"
)

type flags struct {
	JSON       bool     `help:"Print the report as JSON."`
	Quick      bool     `help:"Do less work: the default rows take about 90 s."`
	Only       []string `placeholder:"NAME" xor:"rows" help:"Run only these rows: ${rows}."`
	All        bool     `xor:"rows" help:"Also run the rows that have no peer."`
	Store      string   `placeholder:"embedded|redis" help:"Measure one store, not both."`
	Runs       *int     `placeholder:"N" help:"Runs to take each median of, from 1 to 100 (default 3, or 1 with --quick)."`
	NoPeers    bool     `help:"Measure a2apush alone."`
	Binary     string   `placeholder:"PATH" help:"Measure this a2apush, not one built from the checkout."`
	CPUProfile string   `name:"cpuprofile" type:"path" placeholder:"DIR" help:"Write a2apush's CPU profile of each measured window here."`
}

func main() {
	bench.ServeRole()
	var f flags
	command := kong.Parse(&f, kong.Name("a2apush-bench"), kong.Vars{"rows": strings.Join(bench.Names(), ", ")},
		kong.Description("Measure a2apush beside the official Go SDK's server, on loopback over TLS."))
	command.FatalIfErrorf(f.run())
}

func (f flags) run() error {
	options := bench.Options{
		Only: f.Only, All: f.All, Store: bench.Store(f.Store), Profiles: f.CPUProfile, NoPeers: f.NoPeers, Binary: f.Binary,
		Progress: func(title string) { fmt.Fprintln(os.Stderr, "measuring", title) },
	}
	if f.Quick {
		options.Size = bench.Quick
	}
	if f.Runs != nil {
		options.Runs = *f.Runs
		if options.Runs < 1 || options.Runs > 100 {
			return errors.New("--runs must be from 1 to 100")
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	report, err := bench.Run(ctx, options)
	if err == nil || len(report.Rows) > 0 {
		err = errors.Join(err, f.print(report))
	}
	if err == nil && report.Failed() {
		return errors.New("some rows could not be measured")
	}
	return err
}

func (f flags) print(report bench.Report) error {
	if !f.JSON {
		return printTables(os.Stdout, report)
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}
