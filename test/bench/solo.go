package bench

import (
	"fmt"
	"slices"
	"time"
)

// soloScenarios are the rows that have no peer.
func soloScenarios(size Size) []scenario {
	return slices.Concat(deliveryScenarios(size), dialectScenarios(size), routeScenarios(size), neighbourScenarios(size), doorScenarios(size), []scenario{
		scaleScenario("scale", size, size.pick(100_000, 5000, 4)),
		scaleScenario("scale-1m", size, size.pick(1_000_000, 20_000, 6)),
		churnScenario(size),
	})
}

// steadyRate is events a second in the rows that measure delay below saturation.
const steadyRate = 1000

func deliveryScenarios(size Size) []scenario {
	tasks, inboxes, steady := size.pick(64, 64, 2), size.pick(1000, 1000, 3), size.pick(5000, 1000, 4)
	many, callers := size.pick(20_000, 2000, 3), size.pick(5000, 500, 2)
	prompt := func(row *Row) []Target { return []Target{atMost("p99 in ms", 10, row.Ours.P99/1000)} }
	large := func(bytes int) workload {
		return streaming{tasks: size.pick(8, 8, 1), webhooks: 1, padding: bytes, artifacts: true}.prepare
	}
	return []scenario{
		{name: "latency", variant: "watch, from acknowledgement", workload: watching(inboxes, steadyRate), count: steady, targets: prompt},
		{
			name: "latency", variant: "hosted, from the executor", tasks: tasks, count: steady, targets: prompt,
			workload: streaming{tasks: tasks, webhooks: 1, padding: smallPadding, rate: steadyRate}.prepare,
		},
		finishScenario(size),
		{name: "watch", variant: fmt.Sprintf("%d inboxes", inboxes), workload: watching(inboxes, 0), count: size.pick(10_000, 2000, 6)},
		{name: "bulk", variant: fmt.Sprintf("%d changes a request", inboxes), workload: publishingInBulk(inboxes), count: size.pick(20_000, 4000, 6)},
		{name: "watch-many", variant: fmt.Sprintf("%d inboxes", many), workload: watching(many, 0), count: 2 * many},
		{name: "bulk-long", variant: fmt.Sprintf("%d changes a request", inboxes), workload: publishingInBulk(inboxes), count: size.pick(100_000, 8000, 6)},
		{name: "task-many", variant: fmt.Sprintf("%d agents", callers), form: binary, workload: shortTasks(0, callers), count: callers},
		{name: "relay", variant: "1 caller", form: libraryRelay, workload: relaying(1), count: size.pick(1000, 200, 2)},
		{name: "relay", variant: "64 callers", form: libraryRelay, workload: relaying(64), count: size.pick(4000, 600, 4)},
		{
			name: "fanout", variant: "16 webhooks a task", tasks: tasks, count: size.pick(32_768, 8192, 64),
			workload: streaming{tasks: tasks, webhooks: 16, padding: smallPadding}.prepare,
		},
		{name: "large", variant: "64 KiB", workload: large(64 << 10), count: size.pick(1600, 320, 2)},
		{name: "large", variant: "1 MiB", workload: large(1 << 20), count: size.pick(96, 24, 1)},
	}
}

// dialectScenarios push at a steady rate, because at full speed 0.3's snapshots would merge.
func dialectScenarios(size Size) []scenario {
	sends, gets, events := size.pick(10_000, 1500, 4), size.pick(40_000, 5000, 4), size.pick(3000, 640, 4)
	tasks, v1 := size.pick(1000, 1000, 2), streaming{tasks: size.pick(64, 64, 2), webhooks: 1, padding: smallPadding, rate: steadyRate}
	v03 := v1
	v03.legacy = true
	return []scenario{
		{name: "dialects", variant: "send 1.0", workload: calling((*rig).complete), count: sends},
		{name: "dialects", variant: "send 0.3", workload: calling((*rig).completeLegacy), count: sends},
		{name: "dialects", variant: "get 1.0", workload: getting("GetTask", tasks), count: gets},
		{name: "dialects", variant: "get 0.3", workload: getting("tasks/get", tasks), count: gets},
		{name: "dialects", variant: "push 1.0", workload: v1.prepare, count: events},
		{name: "dialects", variant: "push 0.3", workload: v03.prepare, count: events},
	}
}

func routeScenarios(size Size) []scenario {
	const whoami = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami","arguments":{}}}`
	light, heavy, agents := size.pick(20_000, 3000, 4), size.pick(3000, 500, 4), size.pick(1000, 1000, 2)
	rest := func(pattern, body, want string) scenario {
		return scenario{name: "rest", variant: pattern, workload: route(pattern, body, want), count: light}
	}
	return []scenario{
		rest("GET /v1/identity", "", `"runtime"`),
		rest("POST /v1/runtime/heartbeat", "{}", `"runtime"`),
		rest("POST /v1/tools/whoami", "{}", `"approved"`),
		{name: "rest", variant: "GET /v1/changes", workload: readingChanges, count: heavy},
		{name: "rest", variant: "POST /v1/messages", workload: messaging(agents), count: heavy},
		{name: "mcp", variant: "whoami", workload: route("POST /mcp", whoami, `"status":"approved"`), count: heavy},
		{name: "sse", variant: "SendStreamingMessage", workload: calling((*rig).completeStreaming), count: heavy},
		{name: "sse", variant: fmt.Sprintf("%d inbox listeners", agents), workload: listening(agents), count: size.pick(10_000, 2000, 4)},
		{name: "admin", variant: "agents", workload: adminListing("agents", agents), count: heavy},
		{name: "admin", variant: "webhooks", workload: adminListing("webhooks", agents), count: heavy},
	}
}

// againstFresh is a scenario on a store that workload has filled or worn, beside a fresh one.
func againstFresh(name string, size Size, workload workload) scenario {
	return scenario{name: name, workload: workload, baseline: stored(size.pick(1000, 1000, 2)), count: size.pick(2000, 500, 2), targets: flatAtScale}
}

func scaleScenario(name string, size Size, tasks int) scenario {
	s := againstFresh(name, size, stored(tasks))
	s.variant, s.tasks = fmt.Sprintf("%d tasks and webhooks", tasks), tasks
	s.afterwards = footprint(time.Duration(size.pick(20_000, 3000, 10)) * time.Millisecond)
	s.targets = func(row *Row) []Target {
		return append(flatAtScale(row), atMost(startUp, 1000, row.Ours.Extra[startUp]), atMost(idleCPU, 1, row.Ours.Extra[idleCPU]))
	}
	if size != Full {
		s.scaled = "fewer tasks and shorter runs"
	}
	return s
}

func churnScenario(size Size) scenario {
	duration, retention := time.Duration(size.pick(600_000, 5000, 10))*time.Millisecond, time.Duration(size.pick(5000, 1000, 100))*time.Millisecond
	s := againstFresh("churn", size, churned(duration, retention, size.pick(1000, 1000, 2)))
	s.variant, s.only = "after "+duration.String(), Embedded
	if size != Full {
		s.scaled = "less churn and shorter runs"
	}
	return s
}
