package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/a2apush/a2apush/internal/pushjwt"
	"github.com/a2apush/a2apush/push/signature"
	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
)

// patience is how long a receiver waits for the next push.
const patience = 30 * time.Second

// sample is one run on one side.
type sample struct {
	operations int
	elapsed    time.Duration
	used       usage
	latencies  []time.Duration
	pushes     sink.Tally
	extra      map[string]float64
}

// window measures drive, which returns the latencies of its operations, and all the work that
// it causes. The receiver's webhooks must advance by exactly advance.
func (r *rig) window(ctx context.Context, advance int, drive func() ([]time.Duration, error)) (sample, error) {
	if err := r.rest(ctx, 1); err != nil {
		return sample{}, err
	}
	var latencies []time.Duration
	var elapsed time.Duration
	s, err := r.metered(ctx, func() (err error) {
		began := time.Now()
		if latencies, err = drive(); err != nil {
			return err
		}
		if err := r.await(ctx, advance); err != nil {
			return err
		}
		elapsed = time.Since(began)
		return r.rest(ctx, restSteps)
	})
	if err != nil {
		return s, err
	}
	s.operations, s.elapsed, s.latencies = len(latencies), elapsed, latencies
	s.pushes, err = r.take(ctx, advance)
	return s, err
}

// metered returns the CPU time that the side uses during work, and profiles it if that is due.
func (r *rig) metered(ctx context.Context, work func() error) (s sample, err error) {
	if r.profile != "" {
		stop, failure := r.server.Profile(ctx, r.profile)
		if failure != nil {
			return s, failure
		}
		r.profile = ""
		defer func() { err = errors.Join(err, stop()) }()
	}
	before, err := r.usage(ctx)
	if err != nil {
		return s, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return s, err
	}
	after, err := r.usage(ctx)
	return sample{elapsed: time.Since(began), used: after.minus(before)}, err
}

func (r *rig) release(ctx context.Context, burst subject.Burst) error {
	_, err := child.Call[child.None](ctx, r.agent, "Release", burst)
	return err
}

// requests measures requests that cause advance pushes.
func (r *rig) requests(ctx context.Context, plan load.Plan, advance int, request func(i int) load.Request) (sample, error) {
	return r.window(ctx, advance, func() ([]time.Duration, error) { return r.client.Run(ctx, plan, request) })
}

func (r *rig) await(ctx context.Context, advance int) error {
	_, err := child.Call[child.None](ctx, r.receiver, "Await", sink.Expectation{Advance: advance, Patience: patience})
	return err
}

// collect waits for pushes outside any window, and checks them.
func (r *rig) collect(ctx context.Context, advance int) error {
	if err := r.await(ctx, advance); err != nil {
		return err
	}
	_, err := r.take(ctx, advance)
	return err
}

// take fetches the receiver's tally and verifies its samples.
func (r *rig) take(ctx context.Context, advance int) (sink.Tally, error) {
	tally, err := child.Call[sink.Tally](ctx, r.receiver, "Take", sink.Expectation{Advance: advance})
	if err != nil || r.isPeer() || len(tally.Samples) == 0 {
		return tally, err
	}
	if tally.Unsigned > 0 {
		return tally, fmt.Errorf("%d pushes had no signature", tally.Unsigned)
	}
	return tally, r.client.Do(load.Request{Method: http.MethodGet, URL: r.Public + pushjwt.JWKSPath, Read: func(keySet []byte) error {
		for _, push := range tally.Samples {
			if err := r.verify(push, keySet); err != nil {
				return fmt.Errorf("the push to %s: %w", push.URL, err)
			}
		}
		return nil
	}})
}

func (r *rig) verify(push sink.Sample, keySet []byte) error {
	if header := push.Header.Get(signature.HeaderHMAC); header != "" {
		return signature.VerifyHMAC(header, r.secret, push.At, push.Body)
	}
	keys, err := pushjwt.ParseJWKS(keySet)
	if err != nil {
		return err
	}
	token, err := pushjwt.Parse(push.Header.Get(signature.HeaderJWT))
	if err != nil {
		return err
	}
	if keys[token.KeyID] == nil {
		return errors.New("its key is not in the server's key set")
	}
	claims, err := token.Verify(keys[token.KeyID], push.At, push.Body)
	if err == nil && claims.Audience != push.URL {
		return errors.New("it was signed for another webhook")
	}
	return err
}

// cpu is microseconds per operation.
func (s sample) cpu() float64 { return micros(s.used.total()) / float64(s.operations) }

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// percentile is by nearest rank, in microseconds. It sorts latencies.
func percentile(latencies []time.Duration, percent int) float64 {
	if len(latencies) == 0 {
		return 0
	}
	slices.Sort(latencies)
	return micros(latencies[(len(latencies)*percent+99)/100-1])
}
