// Package bench measures a2apush beside the official Go SDK's server. Each server, its
// receiver and the load generator are separate processes that talk TLS on loopback. A row
// fails unless every request succeeded and every event arrived, in order.
package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
)

// Store is where a server keeps its state.
type Store string

// The stores. Memory is the peer's.
const (
	Embedded Store = "embedded"
	Redis    Store = "redis"
	Memory   Store = "memory"
)

// Size is how much work the rows do.
type Size int

// The sizes. Tiny only shows that a row works.
const (
	Full Size = iota
	Quick
	Tiny
)

// pick returns the value for this size.
func (s Size) pick(full, quick, tiny int) int { return [...]int{full, quick, tiny}[s] }

// Options choose what to measure. The zero value is the rows with a peer, on both stores.
type Options struct {
	// Only names the rows to run, and All runs every row.
	Only []string
	All  bool
	// Store leaves out the other store.
	Store Store
	Size  Size
	// Runs defaults to 3 at full size, and otherwise to 1.
	Runs int
	// NoPeers measures a2apush alone.
	NoPeers bool
	// Binary is the a2apush to measure, in place of one built from the checkout.
	Binary string
	// Profiles is a folder for a2apush's CPU profile of each measured window.
	Profiles string
	// Progress, if set, is told of each workload as it begins.
	Progress func(title string)
}

// ServeRole does the work of a child process and exits. In any other process it returns at
// once. A program that calls [Run] must call it first.
func ServeRole() {
	var err error
	switch role := child.Role(); role {
	case "":
		return
	case subject.Role:
		err = child.Serve(new(subject.Service))
	case hogRole:
		err = child.Serve(new(hogService))
	case sink.Role:
		err = child.Serve(sink.New())
	default:
		err = fmt.Errorf("there is no role %q", role)
	}
	fmt.Fprintln(os.Stderr, "the benchmark's child process stopped:", err)
	os.Exit(1)
}

// Names lists the rows.
func Names() []string {
	var names []string
	for _, s := range slices.Concat(peerScenarios(Full), soloScenarios(Full)) {
		names = append(names, s.name)
	}
	return slices.Compact(names)
}

// Run measures the chosen rows. A row that fails says why, and the others still run. When ctx
// ends, Run cleans up and returns the rows so far with the cause.
func Run(ctx context.Context, options Options) (Report, error) {
	options.Runs = cmp.Or(options.Runs, options.Size.pick(3, 1, 1))
	report := Report{Rows: []Row{}, Runs: options.Runs, Cores: runtime.GOMAXPROCS(0), Go: runtime.Version()}
	scenarios, err := options.scenarios()
	if err != nil {
		return report, err
	}
	stores, err := options.stores(&report)
	if err != nil {
		return report, err
	}
	if slices.ContainsFunc(scenarios, func(s scenario) bool { return s.form == binary }) {
		if options.Binary, err = options.binary(); err != nil {
			return report, err
		}
	}
	if options.Profiles != "" {
		if err := os.MkdirAll(options.Profiles, 0o750); err != nil {
			return report, err
		}
		report.Notes = append(report.Notes, "Profiling was on, which costs a2apush some CPU.")
	}
	for _, s := range scenarios {
		if options.Progress != nil {
			options.Progress(strings.TrimSpace(s.name + " " + s.variant))
		}
		rows := s.rows(ctx, stores, options)
		if ctx.Err() != nil {
			return report, context.Cause(ctx)
		}
		if len(rows) == 0 {
			report.Notes = append(report.Notes, fmt.Sprintf("The row %s is only for the %s store.", s.name, s.only))
		}
		report.Rows = append(report.Rows, rows...)
	}
	return report, nil
}

func (o Options) scenarios() ([]scenario, error) {
	if len(o.Only) == 0 && !o.All {
		return peerScenarios(o.Size), nil
	}
	var only []string
	for _, name := range o.Only {
		name = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("there is no row %q; the rows are %s", name, strings.Join(Names(), ", "))
		}
		only = append(only, name)
	}
	all := slices.Concat(peerScenarios(o.Size), soloScenarios(o.Size))
	return slices.DeleteFunc(all, func(s scenario) bool { return len(only) > 0 && !slices.Contains(only, s.name) }), nil
}

func (o Options) stores(report *Report) ([]Store, error) {
	_, noRedis := exec.LookPath("redis-server")
	switch store := Store(strings.ToLower(strings.TrimSpace(string(o.Store)))); {
	case store == Redis && noRedis != nil:
		return nil, fmt.Errorf("the Redis rows need redis-server 7.0 or later: %w", noRedis)
	case store == Embedded || store == Redis:
		return []Store{store}, nil
	case store != "":
		return nil, fmt.Errorf("there is no store %q; the stores are %s and %s", store, Embedded, Redis)
	case noRedis != nil:
		report.Notes = append(report.Notes, "redis-server is not on the PATH, so only the embedded store was measured.")
		return []Store{Embedded}, nil
	}
	return []Store{Embedded, Redis}, nil
}
