package bench

// soloScenarios are the rows that have no peer.
func soloScenarios(size Size) []scenario {
	few := size.pick(64, 64, 2)
	return []scenario{
		{name: "fanout", variant: "16 webhooks", workload: streaming{tasks: few, webhooks: 16, padding: smallPadding}.prepare, count: size.pick(32_768, 8192, 64)},
	}
}
