package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/a2apush/a2apush/test/bench"
)

// printTables prints the report as Markdown: the rows with a peer, the others, the targets, and
// then what failed or was scaled down.
func printTables(out io.Writer, report bench.Report) error {
	lag := table{{"Time taken, p50 / p99", "a2a-go", "Embedded", "Redis"}}
	cpu := table{{"CPU for one operation", "a2a-go", "Embedded", "Redis", "Ratio, embedded", "Ratio, Redis"}}
	detail := table{{"Row", "Server", "CPU", "A second", "p50 / p99", "Peak MiB", "Also"}}
	targets := table{{"Target", "Embedded", "Redis"}}
	remarks := slices.Clone(report.Notes)
	for _, w := range workloads(report) {
		embedded, redis := w.on(bench.Embedded), w.on(bench.Redis)
		if w[0].Error != "" {
			remarks = append(remarks, fmt.Sprintf("FAILED %s: %s", w.title(), w[0].Error))
			continue
		}
		if w[0].Scaled != "" {
			remarks = append(remarks, fmt.Sprintf("Scaled down, %s: %s", w.title(), w[0].Scaled))
		}
		if w[0].Ratio > 0 {
			peer := &w[0].Peers[0]
			lag.add(w.title(), latency(peer), latency(embedded.Ours), latency(redis.Ours))
			cpu.add(w.title(), cost(peer), cost(embedded.Ours), cost(redis.Ours), ratio(embedded.Ratio), ratio(redis.Ratio))
		}
		if queue := w[0].Queue; queue != nil {
			title := w.title() + ", a2a-go with asynq"
			lag.add(title, latency(queue), latency(embedded.Ours), latency(redis.Ours))
			cpu.add(title, cost(queue), cost(embedded.Ours), cost(redis.Ours), ratio(embedded.QueueRatio), ratio(redis.QueueRatio))
		}
		w.addDetail(&detail)
		w.addTargets(&targets)
	}
	_, err := fmt.Fprintf(out, "Runs behind each median: %d. Cores: %d. Built with %s.\n%s%s%s%s%s",
		report.Runs, report.Cores, report.Go, lag, cpu, targets, detail, list(remarks))
	return err
}

// workload is the rows that differ only in their store.
type workload []bench.Row

func workloads(report bench.Report) (all []workload) {
	for _, row := range report.Rows {
		if last := len(all) - 1; last >= 0 && all[last].title() == (workload{row}).title() {
			all[last] = append(all[last], row)
		} else {
			all = append(all, workload{row})
		}
	}
	return all
}

func (w workload) title() string { return strings.TrimSuffix("`"+w[0].Name+"`, "+w[0].Variant, ", ") }

// on returns an empty row for a store that was not measured.
func (w workload) on(store bench.Store) bench.Row {
	if i := slices.IndexFunc(w, func(row bench.Row) bool { return row.Store == store }); i >= 0 {
		return w[i]
	}
	return bench.Row{}
}

func (w workload) addDetail(t *table) {
	add := func(server string, f *bench.Figures) {
		if f == nil {
			return
		}
		if f.GOGC > 0 {
			server += fmt.Sprintf(" (%s, GOGC=%d)", f.Transport, f.GOGC)
		}
		var also []string
		if f.RedisCPU > 0 {
			also = append(also, "redis_cpu_us="+number(f.RedisCPU))
		}
		for _, name := range slices.Sorted(maps.Keys(f.Extra)) {
			also = append(also, name+"="+number(f.Extra[name]))
		}
		t.add(w.title(), server, cost(f), number(f.Rate), latency(f), number(float64(f.PeakMemory>>20)), strings.Join(also, " "))
	}
	for _, peer := range w[0].Peers {
		add("a2a-go", &peer)
	}
	add("a2a-go with asynq", w[0].Queue)
	add("The floor", w[0].Floor)
	for _, row := range w {
		add("a2apush, "+string(row.Store), row.Ours)
		add("The same on 1,000 tasks", row.Baseline)
	}
}

func (w workload) addTargets(t *table) {
	var bounds []string
	results := map[string]map[bench.Store]string{}
	for _, row := range w {
		for _, target := range row.Targets {
			bound, result := fmt.Sprintf("%s at least %g", target.What, target.Bound), number(target.Value)
			if target.AtMost {
				bound = fmt.Sprintf("%s at most %g", target.What, target.Bound)
			}
			if !target.Held {
				result = "**" + result + ", missed**"
			}
			if results[bound] == nil {
				bounds, results[bound] = append(bounds, bound), map[bench.Store]string{}
			}
			results[bound][row.Store] = result
		}
	}
	for _, bound := range bounds {
		t.add(w.title()+": "+bound, results[bound][bench.Embedded], results[bound][bench.Redis])
	}
}
