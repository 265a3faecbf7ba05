package bench

import (
	"fmt"

	"github.com/a2apush/a2apush/test/bench/subject"
)

// The transports that a peer tries. A row in which it pushes nothing needs only one.
var (
	bothTransports = []subject.Transport{subject.Pooled, subject.HTTP2}
	pooled         = []subject.Transport{subject.Pooled}
)

// peerScenarios are the rows that compare a2apush with the SDK's server.
func peerScenarios(size Size) []scenario {
	return append(binaryScenarios(size), libraryScenarios(size)...)
}

func libraryScenarios(size Size) []scenario {
	pushing := func(tasks, events int) scenario {
		return scenario{
			name: "push", variant: fmt.Sprintf("%d tasks", tasks), tasks: tasks, count: tasks * events, peers: bothTransports,
			workload: streaming{tasks: tasks, webhooks: 1, padding: smallPadding}.prepare,
			targets:  cheaper(2),
		}
	}
	few, many := size.pick(64, 64, 2), size.pick(1000, 1000, 5)
	stock := pushing(few, size.pick(50, 5, 2))
	stock.name, stock.peers, stock.peerOnly, stock.targets = "push-stock", []subject.Transport{subject.Stock}, true, nil

	return []scenario{
		pushing(few, size.pick(500, 50, 4)),
		pushing(many, size.pick(32, 5, 4)),
		stock,
		{name: "send", workload: calling((*rig).complete), count: size.pick(10_000, 1200, 4), peers: pooled, targets: cheaper(3)},
		{name: "get", workload: getting("GetTask", many), count: size.pick(40_000, 4000, 4), peers: pooled, targets: cheaper(2.5)},
		{name: "config", workload: configuring, count: size.pick(8000, 700, 4), peers: pooled},
		{name: "config-again", workload: reconfiguring(many), count: size.pick(16_000, 700, 5), peers: pooled, targets: cheaper(2)},
		listScenario(size),
	}
}

func listScenario(size Size) scenario {
	tasks := size.pick(100_000, 5000, 4)
	s := scenario{
		name: "list", variant: fmt.Sprintf("%d of %d tasks", pageSize, tasks), tasks: tasks,
		workload: listing(tasks), baseline: listing(size.pick(1000, 1000, 2)),
		count: size.pick(5000, 500, 4), peerCount: size.pick(128, 32, 4), peers: pooled,
		targets: func(row *Row) []Target { return append(cheaper(50)(row), flat(row)...) },
	}
	if size != Full {
		s.scaled, s.targets = "fewer than 100,000 tasks; the peer's cost grows with them, so the 50x target does not apply", flat
	}
	return s
}

func cheaper(times float64) func(*Row) []Target {
	return func(row *Row) []Target {
		if len(row.Peers) == 0 {
			return nil
		}
		return []Target{atLeast("CPU ratio", times, row.Ratio)}
	}
}

// flatWithin is how much more an operation may cost on a large store than on a small one.
const flatWithin = 1.5

func flat(row *Row) []Target {
	return []Target{atMost("CPU over that at 1,000 tasks", flatWithin, row.Ours.CPU/row.Baseline.CPU)}
}
