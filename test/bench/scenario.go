package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/subject"
)

// workload sets a rig up, outside any window, and returns its run.
type workload func(ctx context.Context, r *rig) (run, error)

// run measures one window of about count operations.
type run func(ctx context.Context, count int) (sample, error)

// scenario is a workload, which gives a row for each store.
type scenario struct {
	name, variant, scaled string
	tasks                 int
	workload              workload
	// count is the operations in a run, and peerCount the peer's if it is too slow for as many.
	count, peerCount int
	// trialCount is the operations in each trial of a peer's settings, if not as many as in the warm-up.
	trialCount int
	// peers are the peer's transports to try. With peerOnly, a2apush is left out.
	peers    []subject.Transport
	peerOnly bool
	// others are further sides to measure.
	others []role
	form   form
	// flags are for the binary, and upstreamStore for the agent that a2apush fronts.
	flags         []string
	upstreamStore subject.TaskStore
	// launch, if set, returns the program to run in place of the binary at path.
	launch func(ctx context.Context, r *rig, path string) (string, error)
	// hosts is how many addresses the receiver has, if more than one.
	hosts int
	// merged leaves the library's webhooks to merge, as they do by default. Its other rows count a push for each event.
	merged bool
	// baseline is the same work on a small store, which a2apush runs by turns with the rest.
	baseline workload
	// afterwards takes further figures of a2apush, once.
	afterwards func(ctx context.Context, r *rig) (map[string]float64, error)
	// only, if set, is the one store that the scenario is about.
	only    Store
	targets func(row *Row) []Target
}

// entrant is a rig in a scenario.
type entrant struct {
	rig
	isBaseline bool
	count      int
	run        run
	samples    []sample
	figures    Figures
}

func (s scenario) rows(ctx context.Context, stores []Store, options Options) []Row {
	if s.only != "" {
		if !slices.Contains(stores, s.only) {
			return nil
		}
		stores = []Store{s.only}
	}
	entrants := s.entrants(stores, options)
	err := s.measure(ctx, entrants, options)
	for _, e := range entrants {
		err = errors.Join(err, e.close())
	}
	if s.peerOnly {
		stores = []Store{Memory}
	}
	rows := make([]Row, len(stores))
	for i, store := range stores {
		rows[i] = Row{Name: s.name, Variant: s.variant, Tasks: s.tasks, Store: store, Scaled: s.scaled}
		if s.scaled == "" && options.Size != Full {
			rows[i].Scaled = "shorter runs"
		}
		if err != nil {
			rows[i].Error = err.Error()
		} else {
			s.fill(&rows[i], entrants)
		}
	}
	return rows
}

func (s scenario) entrants(stores []Store, options Options) (entrants []*entrant) {
	rivals := s.others
	if len(s.peers) > 0 {
		rivals = append([]role{peer}, rivals...)
	}
	for _, role := range rivals {
		side := side{role, Memory}
		if role == queue {
			side.store = Redis
		}
		if (!options.NoPeers || s.peerOnly) && (role != queue || slices.Contains(stores, Redis)) {
			entrants = append(entrants, &entrant{rig: rig{side: side}, count: cmp.Or(s.peerCount, s.count)})
		}
	}
	if s.peerOnly {
		return entrants
	}
	for _, store := range stores {
		entrants = append(entrants, &entrant{rig: rig{side: side{ours, store}}, count: s.count})
		if s.baseline != nil {
			entrants = append(entrants, &entrant{rig: rig{side: side{ours, store}}, count: s.count, isBaseline: true})
		}
	}
	return entrants
}

// measure has the entrants take turns, with another going first each time, so that a change
// in the machine's speed falls on all alike.
func (s scenario) measure(ctx context.Context, entrants []*entrant, options Options) error {
	for _, e := range entrants {
		if err := s.warmUp(ctx, e, options); err != nil {
			return e.blame(err)
		}
	}
	for round := range options.Runs {
		for i := range entrants {
			e := entrants[(round+i)%len(entrants)]
			if options.Profiles != "" && !e.isPeer() && !e.isBaseline {
				e.profile = filepath.Join(options.Profiles, s.profileName(e.store, round+1))
			}
			result, err := e.run(ctx, e.count)
			if err != nil {
				return e.blame(err)
			}
			e.samples = append(e.samples, result)
		}
	}
	for _, e := range entrants {
		e.figures = summarize(&e.rig, e.samples)
		if s.afterwards != nil && !e.isBaseline {
			more, err := s.afterwards(ctx, &e.rig)
			if err != nil {
				return e.blame(err)
			}
			maps.Copy(e.figures.Extra, more)
		}
	}
	return nil
}

func (s scenario) warmUp(ctx context.Context, e *entrant, options Options) (err error) {
	e.pushEvents = "each"
	if s.merged {
		e.pushEvents = "merged"
	}
	if err := e.start(ctx, s, options); err != nil {
		return err
	}
	prepare := s.workload
	if e.isBaseline {
		prepare = s.baseline
	}
	if e.run, err = prepare(ctx, &e.rig); err != nil {
		return err
	}
	if len(s.peers) > 0 && (e.role == peer || e.role == queue) {
		return s.tune(ctx, e, options.Size)
	}
	_, err = e.run(ctx, e.warmUpCount())
	return err
}

// blame names the side that failed, with its log, which is about to be removed.
func (e *entrant) blame(err error) error {
	return fmt.Errorf("%s: %w", e.side, errors.Join(err, child.Logged(e.data)))
}

func (e *entrant) warmUpCount() int { return max(e.count/4, 1) }

func (s scenario) profileName(store Store, round int) string {
	title := fmt.Sprintf("%s %s %s %d", s.name, strings.ReplaceAll(s.variant, ",", ""), store, round)
	words := strings.FieldsFunc(title, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	return strings.Join(words, "-") + ".pprof"
}

func (s scenario) fill(row *Row, entrants []*entrant) {
	for _, e := range entrants {
		switch {
		case e.role == peer:
			row.Peers = append(row.Peers, e.figures)
		case e.role == queue:
			row.Queue = &e.figures
		case e.role == floor:
			row.Floor = &e.figures
		case e.store != row.Store:
		case e.isBaseline:
			row.Baseline = &e.figures
		default:
			row.Ours = &e.figures
		}
	}
	if row.Ours != nil && len(row.Peers) > 0 && len(s.peers) > 0 {
		row.compare()
	}
	if s.targets != nil {
		row.Targets = s.targets(row)
	}
}
