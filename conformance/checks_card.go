package conformance

import "strings"

var cardChecks = []definition{
	{
		name: "card.served", v1: must("8.1"), v03: must("5.1"),
		expected: "The server has an agent card.",
		run: func(t *trial) {
			if !isCard(t.card) {
				t.fail(t.card, "got %s and no card", t.card)
			}
		},
	},
	{
		name: "card.fields", v1: must("4.4.1"), v03: must("5.5"),
		expected: "The card has every required field.",
		run: func(t *trial) {
			card := t.offeredCard()
			if t.dialect == v03 && !card.get("url").present() {
				t.skip("the card is a 1.0 card that lists a 0.3 interface")
			}
			t.expectShape(t.card, t.shapes.card, card, "card")
		},
	},
	{
		name: "card.caching", v1: should("8.6.1"),
		expected: "The card comes with an ETag and a Cache-Control max-age.",
		run: func(t *trial) {
			t.offeredCard()
			if !strings.Contains(strings.ToLower(t.card.answer.header.Get("Cache-Control")), "max-age=") {
				t.fail(t.card, "there is no Cache-Control with a max-age")
			}
			if t.card.answer.header.Get("ETag") == "" {
				t.fail(t.card, "there is no ETag")
			}
		},
	},
	{
		name: "card.push", v1: must("3.3.4"), v03: must("8.2, §11.1.5"),
		expected: "Config calls are served if the card declares push notifications, and get -32003 if it does not.",
		run: func(t *trial) {
			if !t.declares("pushNotifications") {
				t.expectError(t.listConfigs(t.user(), sampleTask.need(t).id), codePushNotSupported)
			} else if r := t.listConfigs(t.user(), unknownID()); r.code() == codePushNotSupported || r.code() == codeMethodNotFound {
				t.fail(r, "the card declares push notifications, but listing configs got %s", r)
			}
		},
	},
}

// offeredCard returns the card, provided that it offers the trial's dialect.
func (t *trial) offeredCard() value {
	if t.endpoint == "" {
		t.skip("%s", t.blocked)
	}
	return t.card.answer.body
}
