package bench

import "slices"

// Report is the result of a benchmark.
type Report struct {
	Rows []Row `json:"rows"`
	// Runs is how many runs each figure is the median of.
	Runs  int    `json:"runs"`
	Cores int    `json:"cores"`
	Go    string `json:"go"`
	// Notes say what was left out, and why.
	Notes []string `json:"notes,omitempty"`
}

// Row is one workload on one store.
type Row struct {
	Name string `json:"name"`
	// Variant tells rows of one name and store apart, as Tasks also does for some.
	Variant string `json:"variant,omitempty"`
	Tasks   int    `json:"tasks,omitempty"`
	Store   Store  `json:"store"`
	// Ratio is the peer's CPU per operation over ours, and RateRatio our rate over the peer's.
	Ratio     float64 `json:"ratio,omitempty"`
	RateRatio float64 `json:"rate_ratio,omitempty"`
	// QueueRatio is as Ratio, for Queue.
	QueueRatio float64 `json:"asynq_ratio,omitempty"`
	// Ours is a2apush. Peers has one entry, which is the SDK's server with its best settings.
	Ours  *Figures  `json:"ours,omitempty"`
	Peers []Figures `json:"peers,omitempty"`
	// Queue is the SDK's server with its pushes in asynq, and Floor the least that a durable, signed push costs.
	Queue *Figures `json:"asynq,omitempty"`
	Floor *Figures `json:"floor,omitempty"`
	// Baseline is a2apush doing the same on a fresh store of 1,000 tasks.
	Baseline *Figures `json:"baseline,omitempty"`
	Targets  []Target `json:"targets,omitempty"`
	// Scaled says how the row is smaller than in a full run.
	Scaled string `json:"scaled,omitempty"`
	// Error says why the row has no figures.
	Error string `json:"error,omitempty"`
}

// Figures are medians over the runs of one side.
type Figures struct {
	// Transport and GOGC are the settings that a peer ran with.
	Transport  string `json:"transport,omitempty"`
	GOGC       int    `json:"gogc,omitempty"`
	Operations int    `json:"operations"`
	// CPU is microseconds per operation. It includes RedisCPU, and CPURuns has it for each run.
	CPU      float64   `json:"cpu_us"`
	RedisCPU float64   `json:"redis_cpu_us,omitempty"`
	CPURuns  []float64 `json:"cpu_us_runs"`
	Rate     float64   `json:"per_second"`
	P50      float64   `json:"p50_us"`
	P99      float64   `json:"p99_us"`
	// PeakMemory is the most that the server, with its Redis, ever held, set-up included.
	PeakMemory uint64 `json:"peak_memory_bytes,omitempty"`
	// Extra holds the figures that only some rows have.
	Extra map[string]float64 `json:"extra,omitempty"`
}

// Target is a bound on a figure.
type Target struct {
	What string `json:"what"`
	// AtMost says that Bound is an upper one.
	AtMost bool    `json:"at_most,omitempty"`
	Bound  float64 `json:"bound"`
	Value  float64 `json:"value"`
	Held   bool    `json:"held"`
}

func atLeast(what string, bound, value float64) Target {
	return Target{What: what, Bound: bound, Value: value, Held: value >= bound}
}

func atMost(what string, bound, value float64) Target {
	return Target{What: what, AtMost: true, Bound: bound, Value: value, Held: value <= bound}
}

// Failed reports whether a row could not be measured.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Error != "" })
}

func summarize(r *rig, samples []sample) Figures {
	each := func(figure func(sample) float64) []float64 {
		values := make([]float64, len(samples))
		for i, s := range samples {
			values[i] = figure(s)
		}
		return values
	}
	figures := Figures{
		Transport:  string(r.tuning.Transport),
		GOGC:       r.tuning.GCPercent,
		Operations: int(median(each(func(s sample) float64 { return float64(s.operations) }))),
		CPURuns:    each(sample.cpu),
		RedisCPU:   median(each(func(s sample) float64 { return micros(s.used.redis) / float64(s.operations) })),
		Rate:       median(each(func(s sample) float64 { return float64(s.operations) / s.elapsed.Seconds() })),
		P50:        median(each(func(s sample) float64 { return percentile(s.latencies, 50) })),
		P99:        median(each(func(s sample) float64 { return percentile(s.latencies, 99) })),
		PeakMemory: r.memory().peak,
		Extra:      map[string]float64{},
	}
	figures.CPU = median(figures.CPURuns)
	for name := range samples[0].extra {
		figures.Extra[name] = median(each(func(s sample) float64 { return s.extra[name] }))
	}
	return figures
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// compare gives the row its ratios.
func (row *Row) compare() {
	row.Ratio, row.RateRatio = row.Peers[0].CPU/row.Ours.CPU, row.Ours.Rate/row.Peers[0].Rate
	if row.Queue != nil {
		row.QueueRatio = row.Queue.CPU / row.Ours.CPU
	}
}
