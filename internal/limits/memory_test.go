package limits

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2apush/a2apush/test/kit/assert"
)

const mib = 1 << 20

// budget runs a test on a fake clock with 100 MiB, of which one agent gets 75.
func budget(t *testing.T, test func(t *testing.T, l *Limiter)) {
	synctest.Test(t, func(t *testing.T) { test(t, NewLimiter(Config{MemoryBytes: 100 * mib})) })
}

// queue starts to wait for a grant, and returns once the wait has begun or ended.
func queue(work context.Context, bytes int64) <-chan *Grant {
	granted := make(chan *Grant, 1)
	go func() {
		grant, _ := Hold(work, bytes)
		granted <- grant
	}()
	synctest.Wait()
	return granted
}

func TestOneAgentLeavesRoomForOthersAndGoesLast(t *testing.T) {
	budget(t, func(t *testing.T, l *Limiter) {
		ask := func(agentID string, bytes int64) <-chan *Grant { return queue(l.BeginRun(t.Context(), agentID), bytes) }
		hog := <-ask("hog", 75*mib)
		hogAgain := ask("hog", 50*mib)
		small := <-ask("small", 25*mib)
		large := ask("large", 60*mib)
		assert.Equal(t, "granted while full", len(hogAgain)+len(large), 0)

		hog.Shrink(15 * mib)
		synctest.Wait()
		assert.Equal(t, "the agent that held nothing, and the hog", fmt.Sprint(len(large), len(hogAgain)), "1 0")
		small.Release()
		(<-large).Release()
		(<-hogAgain).Release()
		hog.Keep().Release()
		assert.Equal(t, "used while one holder is left", l.Memory.Used(), 15*mib)
		hog.Release()
		assert.Equal(t, "used at the end", l.Memory.Used(), 0)
	})
}

func TestARequestIsRefusedSoonUnlessItsAgentsWorkMovesOn(t *testing.T) {
	budget(t, func(t *testing.T, l *Limiter) {
		stuck := <-queue(l.BeginRequest(t.Context(), "a"), 70*mib)
		began := time.Now()
		_, err := Hold(l.BeginRequest(t.Context(), "a"), 60*mib)
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.RetryAfter == 0 || !strings.Contains(err.Error(), "--max-memory") {
			t.Fatalf("got %v, want a refusal that names the flag", err)
		}
		assert.Equal(t, "the wait", time.Since(began), stalledAfter)

		next := queue(l.BeginRequest(t.Context(), "a"), 60*mib)
		for left := int64(60); left > 0; left -= 10 {
			time.Sleep(time.Second)
			stuck.Shrink(left * mib)
		}
		if <-next == nil {
			t.Error("a request was refused while memory kept coming back")
		}
	})
}

func TestWhatATaskKeepsStopsNeitherItsEventsNorAnAnswer(t *testing.T) {
	budget(t, func(t *testing.T, l *Limiter) {
		run := l.BeginRun(t.Context(), "a")
		message := <-queue(run, 60*mib)
		message.Settle(20 * mib)
		(<-queue(run, 200*mib)).Release()
		answer := <-queue(l.BeginRequest(t.Context(), "a"), 70*mib)
		assert.Equal(t, "used by the message and the answer", l.Memory.Used(), 90*mib)
		answer.Settle(70 * mib)
		if <-queue(l.BeginRequest(t.Context(), "a"), mib) != nil {
			t.Error("a new request got memory although tasks keep more than the share")
		}
	})
}

func TestPushesGoBeforeRequests(t *testing.T) {
	budget(t, func(t *testing.T, l *Limiter) {
		first := <-queue(l.BeginRequest(t.Context(), "a"), 70*mib)
		request, push := queue(l.BeginRequest(t.Context(), "a"), 70*mib), queue(l.BeginPush(t.Context(), "a"), 70*mib)
		first.Release()
		synctest.Wait()
		assert.Equal(t, "the push and the request", fmt.Sprint(len(push), len(request)), "1 0")
		(<-push).Release()
		<-request
	})
}

// Works that grow step by step and share bytes would wait for each other for ever under a plain
// semaphore, which synctest reports as a deadlock.
func TestGrowingWorkAlwaysEndsAndOverdrawsByOneAtMost(t *testing.T) {
	const steps, step, sharedBytes = 10, 9 * mib, mib
	text := make([]byte, sharedBytes)
	for seed := range uint64(30) {
		budget(t, func(t *testing.T, l *Limiter) {
			var works sync.WaitGroup
			for i := range uint64(12) {
				random, work := rand.New(rand.NewPCG(seed, i)), l.BeginRun(t.Context(), fmt.Sprint(i%(seed%4+1)))
				works.Go(func() {
					_, shared, _ := Once(work, Key{Place: random.Uint64N(3)}, func() ([]byte, *Grant, error) {
						grant, err := Hold(work, sharedBytes)
						return text, grant, err
					})
					defer shared.Release()
					var grant *Grant
					for n := range random.Int64N(steps) + 1 {
						grant = assert.Must(Grow(work, grant, (n+1)*step))
						if used := l.Memory.Used(); used > 100*mib*9/8+steps*step {
							t.Errorf("seed %d: %d MiB are in use", seed, used/mib)
						}
						time.Sleep(time.Duration(random.IntN(3)) * time.Second)
					}
					grant.Release()
				})
			}
			works.Wait()
			assert.Equal(t, "used and shared at the end", fmt.Sprint(l.Memory.Used(), len(l.Memory.shared)), "0 0")
		})
	}
}

func TestSharedBytesAreBuiltAndCountedOnce(t *testing.T) {
	budget(t, func(t *testing.T, l *Limiter) {
		builds, pushes := 0, make([]*Activity, 16)
		var asking sync.WaitGroup
		for i := range pushes {
			pushes[i] = l.BeginPush(t.Context(), "a")
			asking.Go(func() {
				_, grant, _ := Once(pushes[i], Key{Name: "task"}, func() ([]byte, *Grant, error) {
					time.Sleep(time.Second)
					builds++
					if builds == 1 {
						return nil, nil, errors.New("the store is away")
					}
					return make([]byte, mib), nil, nil
				})
				grant.KeepToEnd()
				grant.Release()
			})
		}
		asking.Wait()
		assert.Equal(t, "builds, of which one failed", builds, 2)
		assert.Equal(t, "used", l.Memory.Used(), mib)
		for _, push := range pushes {
			push.End()
		}
		assert.Equal(t, "used at the end", l.Memory.Used(), 0)
	})
}

func TestABodyIsRefusedHalfwayIfRunningTasksHoldItsRoom(t *testing.T) {
	budget(t, func(t *testing.T, l *Limiter) {
		upload := func(agentID string) error {
			work := l.BeginRequest(t.Context(), agentID)
			body, err := GrowBody(work, assert.Must(GrowBody(work, nil, mib)), 60*mib)
			if err != nil {
				body.Release()
			} else {
				body.Settle(20 * mib)
			}
			return err
		}
		assert.NoError(t, upload("a"))
		assert.NoError(t, upload("a"))
		if _, refused := errors.AsType[*Error](upload("a")); !refused {
			t.Error("a third upload went past the share")
		}
		assert.NoError(t, upload("b"))
	})
}
