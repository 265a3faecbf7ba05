package egress_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2apush/a2apush/internal/egress"
)

// burstClient returns a client whose host takes as long to connect as connectTime says, and so long to answer.
func burstClient(t *testing.T, connectTime func(underWay int64) time.Duration, answerTime time.Duration) (*egress.Client, *network) {
	client, n := newClient(t, egress.Options{AllowPrivate: []string{"hook.example.com"}})
	var underWay atomic.Int64
	n.accept = func(ctx context.Context, _ string) (net.Conn, error) {
		defer underWay.Add(-1)
		select {
		case <-time.After(connectTime(underWay.Add(1))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		ours, theirs := net.Pipe()
		go func() {
			for requests := bufio.NewReader(theirs); ; {
				if _, err := http.ReadRequest(requests); err != nil {
					return
				}
				time.Sleep(answerTime)
				_, _ = io.WriteString(theirs, "HTTP/1.1 204 No Content\r\n\r\n") // A failure shows in the next read.
			}
		}()
		return ours, nil
	}
	return client, n
}

// sendAtOnce counts the reasons for which so many requests of an agent fail, and under "" those that do not.
func sendAtOnce(t *testing.T, client *egress.Client, agentID string, count int) (reasons map[egress.Reason]int, took time.Duration) {
	var all sync.WaitGroup
	var mu sync.Mutex
	reasons, began := map[egress.Reason]int{}, time.Now()
	for range count {
		all.Go(func() {
			_, err := client.Do(t.Context(), egress.Request{Target: egress.Target{URL: "http://hook.example.com/"}, AgentID: agentID})
			mu.Lock()
			defer mu.Unlock()
			reasons[reasonOf(t, err)]++
		})
	}
	all.Wait()
	return reasons, time.Since(began)
}

// starved is a host whose handshakes share one slow processor.
func starved(underWay int64) time.Duration { return time.Duration(underWay) * 50 * time.Millisecond }

func TestABurstToAStarvedHostSharesAFewConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, n := burstClient(t, starved, 10*time.Millisecond)
		if reasons, _ := sendAtOnce(t, client, "a", 600); reasons[""] != 600 || len(n.dials()) > 150 {
			t.Errorf("the outcomes are %v, after %d dials", reasons, len(n.dials()))
		}
	})
}

func TestABacklogSpendsNoRetriesAndLetsAnotherAgentPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := burstClient(t, starved, 5*time.Second)
		var other sync.WaitGroup
		other.Go(func() {
			time.Sleep(time.Second)
			if reasons, _ := sendAtOnce(t, client, "b", 1); reasons[""] != 1 {
				t.Errorf("the other agent's outcome is %v", reasons)
			}
		})
		reasons, _ := sendAtOnce(t, client, "a", 600)
		other.Wait()
		if reasons[egress.Overloaded] == 0 || reasons[""]+reasons[egress.Overloaded] != 600 {
			t.Errorf("the outcomes are %v", reasons)
		}
	})
}

func TestAFarAndSlowHostGetsItsConnectionsInAFewRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const connectTime, answerTime = 600 * time.Millisecond, 9 * time.Second
		client, _ := burstClient(t, func(int64) time.Duration { return connectTime }, answerTime)
		if reasons, took := sendAtOnce(t, client, "a", 600); reasons[""] != 600 || took > 3*connectTime+answerTime {
			t.Errorf("the outcomes are %v, after %v", reasons, took)
		}
	})
}

func TestABurstToASilentHostTimesOutTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := burstClient(t, func(int64) time.Duration { return time.Hour }, 0)
		if reasons, took := sendAtOnce(t, client, "a", 200); reasons[egress.Timeout] != 200 || took > 10*time.Second {
			t.Errorf("the outcomes are %v, after %v", reasons, took)
		}
	})
}
