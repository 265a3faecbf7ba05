package console

import (
	"cmp"
	"net/url"

	"github.com/a2apush/a2apush/a2a/relay"
)

// upstream is an agent that this node fronts, as pages show it.
type upstream struct{ relay.Health }

// Label is what its tasks call it: its name, or else its host.
func (u upstream) Label() string {
	origin, err := url.Parse(u.Origin)
	if err != nil {
		return u.Name
	}
	return cmp.Or(u.Name, origin.Host)
}

// Outage says what follows from its being down.
func (u upstream) Outage() finding {
	return finding{
		Tone: bad, Title: "The upstream agent is down", Subject: cmp.Or(u.Name, u.Origin),
		Meaning: "It " + u.Problem + ". New messages are refused, and running tasks wait for it.",
		Fix:     "Start the agent, or correct its URL or credential. \"a2apush check URL\" shows what is found there.",
	}
}
