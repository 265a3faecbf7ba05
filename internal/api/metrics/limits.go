package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/a2apush/a2apush/internal/api/admin"
)

var (
	agentUsed  = prometheus.NewDesc("agent_used", "What an agent uses of a limit, for up to ten that this node has seen use half of one or more.", []string{"agent", "limit"}, nil)
	agentLimit = prometheus.NewDesc("agent_limit", "The limits of the agents in agent_used.", []string{"agent", "limit"}, nil)
)

// Limits adds the gauges of the agents that are nearest to a limit.
func (m *Metrics) Limits(fullest func(context.Context) ([]admin.AgentLimits, error)) {
	m.registerer.MustRegister(limitsCollector(fullest))
}

type limitsCollector func(context.Context) ([]admin.AgentLimits, error)

func (limitsCollector) Describe(out chan<- *prometheus.Desc) {
	out <- agentUsed
	out <- agentLimit
}

func (c limitsCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	fullest, _ := c(ctx) // store_up tells of a store that cannot be read.
	for _, agent := range fullest {
		for _, limit := range agent.Limits {
			if limit.Used != nil {
				out <- prometheus.MustNewConstMetric(agentUsed, prometheus.GaugeValue, float64(*limit.Used), agent.AgentID, string(limit.Name))
				out <- prometheus.MustNewConstMetric(agentLimit, prometheus.GaugeValue, float64(limit.Limit), agent.AgentID, string(limit.Name))
			}
		}
	}
}
