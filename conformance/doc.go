// Package conformance checks an A2A server's push notifications from the outside. [Run] reads
// the agent card, starts a webhook receiver and checks each JSON-RPC dialect that the card
// offers, 1.0 and 0.3.
//
// The suite contacts only the origins that it is given and registers only its own receiver as
// a webhook. A check that cannot run is skipped with the reason; it never passes. Results hold
// no token or secret, and no text that a terminal would act on.
//
// The package shares no code with the a2apush server or with an A2A SDK, so it cannot share a
// fault with them. Package conformancetest runs it under go test.
package conformance
