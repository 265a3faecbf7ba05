package runtime

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/testkit/redistest"
	"github.com/a2apush/a2apush/internal/testkit/servertest"
)

// listenTo, if set to a server's address, makes this program the benchmark's clients, so that
// their memory is not counted as the server's.
const listenTo = "A2APUSH_TEST_LISTEN_TO"

func TestMain(m *testing.M) {
	if address := os.Getenv(listenTo); address == "" {
		m.Run()
	} else if err := holdListeners(address); err != nil {
		log.Fatal(err)
	}
}

// holdListeners opens a listener for each token on standard input, echoes the answer's first
// line, and keeps them all until the input ends.
func holdListeners(address string) error {
	for tokens := bufio.NewScanner(os.Stdin); tokens.Scan(); {
		socket, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		defer socket.Close()
		fmt.Fprintf(socket, "GET /v1/events HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\n\r\n", tokens.Text())
		go func() {
			answer := bufio.NewScanner(socket)
			answer.Scan()
			fmt.Println(answer.Text())
		}()
	}
	return nil
}

// BenchmarkIdleListeners opens 10,000 listeners, each of another agent, on a node with Redis,
// and measures the heap and stacks that they add. Run it with -benchtime 1x.
func BenchmarkIdleListeners(b *testing.B) {
	const listeners, atOnce, budget = 10_000, 50, 40 << 10
	redis := redistest.New(b)
	s := servertest.Start(b, a2apush.Options{Redis: redis.URL()})
	tokens := make([]string, listeners)
	var workers errgroup.Group
	workers.SetLimit(atOnce)
	for i := range tokens {
		workers.Go(func() error {
			tokens[i] = s.NewAgent("Listener").Token
			return nil
		})
	}
	_ = workers.Wait() // they fail the benchmark themselves

	for b.Loop() {
		before := memoryInUse()
		clients := exec.CommandContext(b.Context(), os.Args[0])
		clients.Env, clients.Stderr = append(os.Environ(), listenTo+"="+strings.TrimPrefix(s.URL, "http://")), os.Stderr
		in, _ := clients.StdinPipe()
		out, _ := clients.StdoutPipe()
		if err := clients.Start(); err != nil {
			b.Fatal(err)
		}
		answers := bufio.NewScanner(out)
		for batch := range slices.Chunk(tokens, atOnce) {
			fmt.Fprintln(in, strings.Join(batch, "\n"))
			for range batch {
				if !answers.Scan() || !strings.Contains(answers.Text(), " 200 ") {
					b.Fatalf("the answer is %q", answers.Text())
				}
			}
		}
		cost := float64(memoryInUse()-before) / listeners
		connections := strings.Count(redis.Client().ClientList(b.Context()).Val(), "\n")
		b.ReportMetric(cost/1024, "KiB/listener")
		b.ReportMetric(float64(connections), "redis-connections")
		if cost > budget || connections > listeners/100 {
			b.Errorf("a listener costs %.0f bytes, and Redis has %d connections", cost, connections)
		}
		in.Close()
		if err := clients.Wait(); err != nil {
			b.Fatal(err)
		}
	}
}

func memoryInUse() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapInuse + stats.StackInuse)
}
