//go:build unix

package deliverylog

import (
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/embedded"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/redisstore"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/redistest"
)

// BenchmarkCost reports the CPU time that the log adds to a delivery, Redis's included. It settles
// batches with and without the log in turns, so that a busy machine weighs on both alike.
func BenchmarkCost(b *testing.B) {
	for _, kind := range []string{"embedded", "redis"} {
		for _, load := range []struct {
			name                     string
			workers, agents, batches int
			size                     int
			inbox                    bool
		}{
			{"bursts", 16, 1, 4, 32, false}, {"four alone", 16, 1, 4, 1, false}, {"four alone, idle", 1, 1, 4, 1, false},
			{"four alone, many agents", 16, 1000, 4, 1, false}, {"inboxes", 16, 1000, 1, 1, true},
		} {
			b.Run(kind+"/"+load.name, func(b *testing.B) {
				backend, cpu := openStore(b, kind)
				defer backend.Close()
				database := assert.Must(db.Open(b.Context(), backend, db.Options{}))
				defer database.Close()
				l := newLog(database, jobs.NewScheduler(database))
				var spent [2]time.Duration
				var tasks [2]int
				hooks := [2]map[int]*hook{{}, {}}
				for b.Loop() {
					for logged := range spent {
						before := cpu()
						var workers sync.WaitGroup
						for range load.workers {
							tasks[logged]++
							agent := tasks[logged] % load.agents
							if hooks[logged][agent] == nil || !load.inbox {
								hooks[logged][agent] = newHook(db.AgentIDFor(fmt.Sprint(agent)), time.Now())
							}
							h := hooks[logged][agent]
							workers.Go(func() { settleTask(b, l, h, load.batches, load.size, load.inbox, logged == 1) })
						}
						workers.Wait()
						spent[logged] += cpu() - before
					}
				}
				b.ReportMetric(float64((spent[1]-spent[0]).Microseconds())/float64(tasks[1]*load.batches*load.size), "added-µs/delivery")
			})
		}
	}
}

func settleTask(b *testing.B, l *Log, h *hook, batches, size int, inbox, logged bool) {
	type webhook struct {
		Rest  [200]byte
		Trail Trail
	}
	const webhooks = db.Table[webhook]("webhook")
	for range batches {
		entries := make([]Entry, size)
		for i := range entries {
			entries[i] = h.delivery(time.Now())
			if inbox {
				h.notify(&entries[i])
			}
		}
		assert.NoError(b, l.db.Update(b.Context(), h.agent, func(tx *db.Tx) error {
			tx.GuessAbsent(webhooks.Name(h.id))
			w := webhooks.GetOrZero(tx, h.id)
			if logged {
				l.Add(tx, &w.Trail, entries...)
			}
			webhooks.Put(tx, h.id, w)
			return nil
		}))
	}
}

func openStore(b *testing.B, kind string) (backend store.Backend, cpu func() time.Duration) {
	own := func() time.Duration {
		var usage syscall.Rusage
		assert.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	if kind == "embedded" {
		return assert.Must(embedded.Open(b.TempDir(), slog.New(slog.DiscardHandler))), own
	}
	url := redistest.New(b).URL()
	client := redis.NewClient(assert.Must(redis.ParseURL(url)))
	b.Cleanup(func() { assert.NoError(b, client.Close()) })
	return assert.Must(redisstore.Open(b.Context(), redisstore.Options{URL: url})), func() time.Duration {
		info := client.InfoMap(b.Context(), "cpu")
		seconds := assert.Must(strconv.ParseFloat(info.Item("CPU", "used_cpu_user"), 64)) + assert.Must(strconv.ParseFloat(info.Item("CPU", "used_cpu_sys"), 64))
		return own() + time.Duration(seconds*float64(time.Second))
	}
}
