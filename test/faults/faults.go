// Package faults puts the delivery guarantee to the test. It runs the built server under load
// while it breaks nodes, networks, clocks, stores and receivers. A ledger keeps all that clients
// were shown, which is then compared with what receivers got and with what every node still holds.
// The delivery log has to agree with the receivers too.
//
// The load has two parts. Hosted tasks are streamed through an upstream agent, and followed with
// GetTask and SubscribeToTask on any node. Changes are published to inboxes: their notifications
// merge, so they prove the inbox's contents and its last cursor.
package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/a2apush/a2apush/test/faults/rig"
)

const longestGap = 400 * time.Millisecond

// Plan says how long and how hard to run.
type Plan struct {
	Setup Setup
	// Seed decides the tasks' lengths, the gaps between faults and what they hit. The rest is up to the scheduler.
	Seed uint64
	// The run lasts until Events events of hosted tasks are acknowledged and Faults faults are
	// injected. Faults come in whole rounds, beside those of receivers.
	Events, Faults int
	// Injects, if set, picks faults by their names.
	Injects func(fault string) bool
	// Clients is how many tasks run at once, and Pace the mean time between one's events.
	Clients int
	Pace    time.Duration
	// Flaw breaks the server on purpose.
	Flaw rig.Flaw
	// EndsAtBreach ends the run after the first round that has a finding.
	EndsAtBreach bool
	// Binary stands in for the rigged build. Unless it is rigged too, it gets no clock step or power cut.
	Binary string
}

// fault breaks something and mends it again. If it returns a [Finding], the run ends with that.
type fault struct {
	name   string
	inject func(*rand.Rand) error
}

type run struct {
	plan     Plan
	ledger   *ledger
	receiver *receiver
	site     *site
	load     *load
}

// Run carries a plan out. It fails the test only if it could not.
func Run(t testing.TB, plan Plan) Report {
	began := time.Now()
	r := run{plan: plan, ledger: newLedger()}
	r.receiver = startReceiver(t, r.ledger, 2*plan.Pace)
	r.site = deploy(t, plan, startAgent(t, plan.Pace, mixedScript), r.ledger)
	r.load = newLoad(t, plan, r.site, r.receiver.url, r.ledger)
	switch plan.Setup { // these faults make requests of their own
	case Embedded:
		r.site.ofStore = append(r.site.ofStore, r.load.damageFaults(t)...)
	case Redis:
		r.site.alone = r.load.rollbackFaults(t, r.site.standalone)
	}

	stop := r.load.start()
	err := r.injectRounds()
	stop()
	if err == nil && !r.endsEarly() {
		err = r.conclude(t)
	}
	report := r.ledger.close()
	report.Took = time.Since(began)
	if found, ok := errors.AsType[Finding](err); ok {
		report.found(found)
	} else if err != nil {
		t.Fatalf("%v\n%v", err, report)
	}
	return report
}

func (r run) injectRounds() error {
	if err := r.ledger.awaitEvents(10 * r.plan.Clients); err != nil { // so that the first fault finds work under way
		return err
	}
	for round, injected := 0, 0; injected < r.plan.Faults; round++ {
		if err := r.injectRound(round); err != nil || r.endsEarly() {
			return err
		}
		r.ledger.note(func(report *Report) { injected = report.Faults.Total() })
		if injected == 0 {
			return errors.New("the plan picks no fault of this setup")
		}
		// The events are spread over the rounds, so that faults meet stores of every size.
		share := r.plan.Events * min(injected, r.plan.Faults) / r.plan.Faults
		if err := r.ledger.awaitEvents(share - r.ledger.events()); err != nil {
			return err
		}
	}
	return r.ledger.awaitEvents(r.plan.Events - r.ledger.events())
}

func (r run) endsEarly() (ends bool) {
	r.ledger.note(func(report *Report) { ends = r.plan.EndsAtBreach && len(report.Findings) > 0 })
	return ends
}

func (r run) injectRound(round int) error {
	random := func(lane int) *rand.Rand { return rand.New(rand.NewPCG(r.plan.Seed, uint64(round<<8|lane))) }
	if err := r.inject(r.site.alone, random(0), r.ledger.report.Faults); err != nil {
		return err
	}
	lanes := r.site.lanes(round)
	errs := make([]error, len(lanes)+1)
	var running sync.WaitGroup
	running.Go(func() { errs[len(lanes)] = r.inject(r.receiver.faults(), random(1), r.ledger.report.ReceiverFaults) })
	for i, lane := range lanes {
		running.Go(func() { errs[i] = r.inject(lane, random(i+2), r.ledger.report.Faults) })
	}
	running.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return r.site.awaitWork() // it must resume by itself
}

// inject runs a lane of faults, one after another.
func (r run) inject(lane []fault, random *rand.Rand, counts Tally) error {
	for _, f := range lane {
		if r.plan.Injects != nil && !r.plan.Injects(f.name) {
			continue
		}
		time.Sleep(time.Duration(random.Int64N(int64(longestGap))))
		if err := errors.Join(r.ledger.awaitEvents(1), f.inject(random)); err != nil {
			return fmt.Errorf("injecting the fault %q: %w", f.name, err)
		}
		r.ledger.note(func(*Report) { counts[f.name]++ })
	}
	return nil
}

// conclude waits for the last pushes, asks every node for everything, and audits the ledger.
func (r run) conclude(t testing.TB) error {
	unfinished := r.ledger.settle(patience)
	ended := r.ledger.endedTasks()
	for _, n := range r.site.nodes {
		if err := n.checkAlive(); err != nil {
			return err
		}
		if err := r.load.takeStock(t.Context(), n); err != nil {
			return fmt.Errorf("asking %s for what it holds: %w", n.name, err)
		}
		if r.plan.Binary != "" || len(unfinished) > 0 {
			continue // A release may have no log, and pushes that are stuck would never be settled.
		}
		if err := r.load.auditLog(t.Context(), n); err != nil {
			return fmt.Errorf("asking %s for its delivery log: %w", n.name, err)
		}
	}
	r.ledger.audit(ended, unfinished)
	return nil
}
