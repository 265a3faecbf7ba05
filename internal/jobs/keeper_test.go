package jobs_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

// longJobs has the node take jobs, and hold them past their first renewal.
func longJobs(n *dbtest.Node, count int) []*jobs.Lease {
	leases := make([]*jobs.Lease, count)
	var taking sync.WaitGroup
	for i := range leases {
		leases[i] = n.Jobs.NewLease(jobs.Job{Kind: "kind", Owner: dbtest.Owner, ID: "id " + strconv.Itoa(i)})
		taking.Go(func() {
			n.Update(leases[i].Take)
			leases[i].Renew()
		})
	}
	taking.Wait()
	return leases
}

// standingBy returns a node that runs any job of longJobs that falls due.
func standingBy(s *dbtest.Site) (*dbtest.Node, chan string) {
	n, runs := s.Node(), make(chan string, 1000)
	n.Jobs.Handle("kind", reporting(runs))
	return n, runs
}

func TestOneRenewalKeepsAllOfANodesLongJobs(t *testing.T) {
	t.Parallel()
	s := dbtest.NewSite(t)
	leases := longJobs(s.Node(), 300)
	other, runs := standingBy(s)
	other.Run()
	for range 20 {
		s.Advance(jobs.LeaseTerm / 2)
		leases[0].Keeper().Renew()
	}
	expectNoRun(t, other, runs)
	for _, lease := range leases {
		go lease.Settle(nil)
	}
	dbtest.Eventually(t, "the store is empty", func() bool { return s.Leftovers() == nil })
	assert.Equal(t, "runs on the other node", len(runs), 0)
}

func TestADeadNodesLongJobsMoveOnWithinOneTerm(t *testing.T) {
	t.Parallel()
	const count = 300
	s := dbtest.NewSite(t)
	dead := s.Node()
	leases, lost := longJobs(dead, count), make(chan struct{}, count)
	for _, lease := range leases {
		lease.OnLost(func() { lost <- struct{}{} })
	}
	keeper := leases[0].Keeper()
	dead.FailWith(store.ErrUnavailable)
	live, runs := standingBy(s)
	live.Run()
	s.Advance(jobs.LeaseTerm)
	seen := map[string]bool{}
	for range count {
		seen[dbtest.Receive(t, runs)] = true
	}
	assert.Equal(t, "jobs that ran", len(seen), count)

	dead.Intercept.Store(nil) // It was only stalled.
	keeper.Renew()
	for range count {
		dbtest.Receive(t, lost)
	}
	dbtest.Eventually(t, "the store is empty", func() bool { return s.Leftovers() == nil })
	assert.Equal(t, "further runs", len(runs), 0)
}

func TestAJobThatOutlivesItsKeeperJoinsAnother(t *testing.T) {
	t.Parallel()
	s := dbtest.NewSite(t)
	stalled := s.Node()
	lease := longJobs(stalled, 1)[0]
	first := lease.Keeper()
	// Another node has claimed the keeper, and has freed nothing yet.
	other, runs := standingBy(s)
	thief := other.Jobs.NewLease(first.Job)
	assert.NoError(t, other.DB.Update(t.Context(), first.Owner, func(tx *db.Tx) error { thief.Take(tx); return nil }))
	first.Renew()
	dbtest.Eventually(t, "another keeper lists the job", func() bool {
		keeper := lease.Keeper() // read once, or the first one's list could pass for the second's
		listed, err := other.DB.ListShared(t.Context(), db.Page{Prefix: "kept:" + keeper.ID, Limit: 1})
		return err == nil && len(listed) == 1 && keeper != first
	})
	assert.NoError(t, other.DB.Update(t.Context(), first.Owner, func(tx *db.Tx) error { thief.Postpone(tx, tx.Now()); return nil }))
	other.Run()
	expectNoRun(t, other, runs)

	stalled.FailWith(store.ErrUnavailable)
	s.Advance(jobs.LeaseTerm)
	dbtest.Receive(t, runs)
}

func TestALongJobThatEndsWhileTheStoreIsAwayIsStillReleased(t *testing.T) {
	t.Parallel()
	n, runs := standingBy(dbtest.NewSite(t))
	leases := longJobs(n, 2)
	n.FailWith(store.ErrUnavailable)
	leases[0].Settle(store.ErrUnavailable)
	n.Intercept.Store(nil)
	n.Run()
	assert.Equal(t, "the job that ran again", dbtest.Receive(t, runs), leases[0].ID)
}

func TestALongJobOfADroppedOwnerIsLostAndLeavesNothing(t *testing.T) {
	t.Parallel()
	n := dbtest.NewSite(t).Node()
	lease, lost := longJobs(n, 1)[0], make(chan struct{}, 1)
	lease.OnLost(func() { lost <- struct{}{} })
	n.Update(jobs.DropOwner)
	lease.Renew()
	dbtest.Receive(t, lost)
	n.Run()
	n.Advance(time.Hour)
	dbtest.Eventually(t, "the store is empty", func() bool { return n.Leftovers() == nil })
}
