// Package jobs runs all timed work: attempts, expiry, proof checks and retention. A job is stored
// in the same commit as its cause, so it is never lost, and it runs at least once.
//
// A node claims a job by taking a [Lease], which it renews while it works. If the node dies the
// lease runs out and any other node takes the job. There is no leader. Jobs that run for long share
// one renewal; see keeper.go.
//
// Callers give times on the wall clock. If that steps back, each job still waits as long as it was
// meant to.
package jobs

import (
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/db"
)

const (
	records   = db.Table[jobRecord]("job")
	duePrefix = "due:"
)

// Job names a piece of timed work. Kind has no spaces.
type Job struct{ Kind, Owner, ID string }

// jobRecord has its times in Unix milliseconds of the steady clock; see [db.Tx.Steady].
type jobRecord struct {
	Due      int64  `cbor:"1,keyasint"`           // while leased, the end of the lease
	Lease    uint64 `cbor:"2,keyasint,omitempty"` // who runs it
	Again    int64  `cbor:"3,keyasint,omitempty"` // a run asked for during this one
	Failures int    `cbor:"4,keyasint,omitempty"`
	Ignored  int    `cbor:"5,keyasint,omitempty"` // how often it was found overdue by a node that cannot run it
	Set      int64  `cbor:"6,keyasint,omitempty"` // when Due was set
	Keeper   string `cbor:"7,keyasint,omitempty"` // who lists it, if its lease is a long one
}

func (r *jobRecord) keeper() string {
	if r == nil {
		return ""
	}
	return r.Keeper
}

// getJob reads a job's record. If a node whose clock is ahead wrote it, this node's catches up.
func getJob(tx *db.Tx, job Job) *jobRecord {
	record := records.Get(tx, job.key())
	if record != nil {
		tx.CatchUp(record.Set)
	}
	return record
}

func steadyNow(tx *db.Tx) int64 { return tx.Steady(tx.Now()) }

func (j Job) key() string { return j.Kind + ":" + j.ID }

func (j Job) dueName(due int64) string {
	return duePrefix + db.Stamp(time.UnixMilli(due)) + " " + j.text()
}

// text is how index names end.
func (j Job) text() string { return j.Kind + " " + j.Owner + " " + j.ID }

func parseJob(text string) (job Job) {
	job.Kind, text, _ = strings.Cut(text, " ")
	job.Owner, job.ID, _ = strings.Cut(text, " ")
	return job
}

func parseDueName(name string) (job Job, due time.Time) {
	due, _ = db.ParseStamp(name[len(duePrefix):])
	_, rest, _ := strings.Cut(name, " ")
	return parseJob(rest), due
}

// Schedule has the job run no later than at: an earlier time that it already has stands.
// If it is running, it runs again afterwards. Handlers therefore look at the present state,
// and postpone the job if it is too early.
func Schedule(tx *db.Tx, kind, id string, at time.Time) {
	job := Job{kind, tx.Owner(), id}
	switch record, due := getJob(tx, job), tx.Steady(at); {
	case record == nil:
		queueJob(tx, job, due, 0)
	case record.Lease == 0:
		if due < record.Due {
			queueJob(tx, job, due, record.Failures)
		}
	case record.Again == 0 || due < record.Again:
		record.Again = due
		records.Put(tx, job.key(), record)
	}
}

// Leased reports whether a live node is running the job, and guards the transaction on that.
func Leased(tx *db.Tx, kind, id string) bool {
	record := getJob(tx, Job{kind, tx.Owner(), id})
	return record != nil && record.Lease != 0 && record.Due > steadyNow(tx)
}

// Unschedule removes the job. If it is running, its lease is lost.
func Unschedule(tx *db.Tx, kind, id string) { setJob(tx, Job{kind, tx.Owner(), id}, nil) }

// queueJob leaves the job to whichever node is free at due.
func queueJob(tx *db.Tx, job Job, due int64, failures int) {
	due = max(due, steadyNow(tx))
	setJob(tx, job, &jobRecord{Due: due, Failures: failures})
	if due < tx.Steady(tx.Now().Add(2*tx.Options().Poll)) {
		tx.Alarm(time.UnixMilli(due))
	}
}

// setJob keeps the job's record and its index entries together.
func setJob(tx *db.Tx, job Job, record *jobRecord) {
	previous := records.Get(tx, job.key())
	if previous != nil {
		tx.RemoveShared(job.dueName(previous.Due))
	}
	if was, is := previous.keeper(), record.keeper(); was != is {
		if was != "" {
			tx.RemoveShared(job.keptName(was))
		}
		if is != "" {
			tx.InsertShared(job.keptName(is))
		}
	}
	if record != nil {
		record.Set = steadyNow(tx)
		tx.InsertShared(job.dueName(record.Due))
		records.Put(tx, job.key(), record)
	} else if previous != nil {
		records.Delete(tx, job.key())
	}
}
