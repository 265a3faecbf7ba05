package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/a2apush/a2apush/test/bench"
)

// printTables prints the figures, then the targets, then what failed or was scaled down.
func printTables(out io.Writer, report bench.Report) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Medians of %d runs; %d cores; %s\n\n", report.Runs, report.Cores, report.Go)
	fmt.Fprintln(w, "ROW\tSERVER\tCPU µs/op\tRATIO\tOPS/s\tp50 ms\tp99 ms\tPEAK MiB\tALSO")
	var targets, remarks []string
	previous := ""
	for _, row := range report.Rows {
		title := strings.TrimSpace(row.Name + " " + row.Variant)
		if title != previous {
			for _, peer := range row.Peers {
				printFigures(w, title, fmt.Sprint("a2a-go, ", peer.Transport, " ", peer.GOGC), peer, 0)
			}
			if row.Queue != nil {
				printFigures(w, title, "a2a-go with asynq", *row.Queue, 0)
			}
			if row.Floor != nil {
				printFigures(w, title, "the floor", *row.Floor, 0)
			}
			if row.Error != "" {
				remarks = append(remarks, fmt.Sprintf("FAILED %s: %s", title, row.Error))
			} else if row.Scaled != "" {
				remarks = append(remarks, fmt.Sprintf("Scaled down, %s: %s", title, row.Scaled))
			}
		}
		previous = title
		if row.Ours != nil {
			printFigures(w, title, "a2apush, "+string(row.Store), *row.Ours, row.Ratio)
		}
		if row.Baseline != nil {
			printFigures(w, title, "  on 1,000 tasks", *row.Baseline, 0)
		}
		for _, target := range row.Targets {
			targets = append(targets, fmt.Sprintf("%s\t%s\t%s", title, row.Store, describe(target)))
		}
	}
	if len(targets) > 0 {
		fmt.Fprintf(w, "\nROW\tSTORE\tTARGET\tMEASURED\tRESULT\n%s\n", strings.Join(targets, "\n"))
	}
	remarks = append(remarks, report.Notes...)
	if len(remarks) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(remarks, "\n"))
	}
	return w.Flush()
}

func printFigures(w io.Writer, title, server string, f bench.Figures, ratio float64) {
	times := "-"
	if ratio > 0 {
		times = fmt.Sprintf("%.2fx", ratio)
	}
	var also []string
	if f.RedisCPU > 0 {
		also = append(also, "redis_cpu_us="+number(f.RedisCPU))
	}
	for _, name := range slices.Sorted(maps.Keys(f.Extra)) {
		also = append(also, name+"="+number(f.Extra[name]))
	}
	fmt.Fprintf(w, "%s\t%s\t%.1f\t%s\t%.0f\t%.2f\t%.2f\t%d\t%s\n",
		title, server, f.CPU, times, f.Rate, f.P50/1000, f.P99/1000, f.PeakMemory>>20, strings.Join(also, " "))
}

func describe(target bench.Target) string {
	bound, result := "at least", "MISSED"
	if target.AtMost {
		bound = "at most"
	}
	if target.Held {
		result = "held"
	}
	return fmt.Sprintf("%s %s %g\t%.2f\t%s", target.What, bound, target.Bound, target.Value, result)
}

// number keeps three significant digits, and all of a whole part.
func number(value float64) string {
	if value >= 100 || value <= -100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
