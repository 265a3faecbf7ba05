package conformance

import (
	"encoding/json"
	"fmt"
)

var envelopeChecks = []definition{
	{
		name: "envelope.response", v1: must("9.1"), v03: must("6.11.2"),
		expected: `An answer has "jsonrpc":"2.0", the request's id, and either a result or an error.`,
		run: func(t *trial) {
			for _, id := range []string{`"one"`, `"7"`, `7`, `0`} {
				r := t.postProbe(object{"id": json.RawMessage(id)})
				answer := r.answer.body
				t.expectText(r, "jsonrpc", answer.text("jsonrpc"), "2.0")
				if answer.get("id").String() != id {
					t.fail(r, "id is %s, not %s", answer.get("id"), id)
				}
				if (answer.get("result") == nil) == (answer.get("error") == nil) {
					t.fail(r, "the answer has both a result and an error, or neither")
				}
			}
		},
	},
	{
		name: "envelope.content-type", v1: must("9.1"), v03: must("3.2.1"),
		expected: "An answer's Content-Type is application/json.",
		run: func(t *trial) {
			r := t.getTask(t.user(), unknownID())
			t.expectText(r, "the media type", r.answer.mediaType(), "application/json")
		},
	},
	{
		name: "envelope.parse-error", v1: must("9.5"), v03: must("8.1"),
		expected: "A body that is cut short gets -32700 with a null id.",
		run: func(t *trial) {
			r := t.do(t.post(t.user(), fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":{`, t.methods.getTask)))
			t.expectError(r, codeParse)
			if id := r.answer.body.get("id"); !id.isNull() {
				t.fail(r, "id is %s, not null", id)
			}
		},
	},
	{
		name: "envelope.invalid-request", v1: must("9.5"), v03: must("8.1"),
		expected: `A request whose "jsonrpc" is not "2.0" gets -32600.`,
		run:      func(t *trial) { t.expectError(t.postProbe(object{"jsonrpc": "1.0"}), codeInvalidRequest) },
	},
	{
		name: "envelope.unknown-method", v1: must("9.5"), v03: must("8.1"),
		expected: "An unknown method gets -32601.",
		run:      func(t *trial) { t.expectError(t.postProbe(object{"method": "NoSuchMethod"}), codeMethodNotFound) },
	},
	{
		name: "envelope.invalid-params", v1: must("9.5"), v03: must("8.1"),
		expected: "A send without a message gets -32602.",
		run: func(t *trial) {
			t.expectError(t.call(t.methods.send, object{"metadata": object{}}), codeInvalidParams)
		},
	},
	{
		name: "envelope.error-details", v1: must("9.5"),
		expected: "An error has a code and a message, and any data is an array of objects with an @type.",
		run: func(t *trial) {
			r := t.getTask(t.user(), unknownID())
			if r.succeeded() {
				t.skip("reading an unknown task gives no error")
			}
			details := listOf(record(fields{"@type": anID}, nil))
			t.expectShape(r, record(fields{"code": aNumber, "message": aString}, fields{"data": details}), r.answer.body.get("error"), "error")
		},
	},
	{
		name: "envelope.unknown-version", v1: must("3.6.2"),
		expected: "A2A-Version: 99.0 gets -32009.",
		run:      func(t *trial) { t.expectError(t.probeVersion("99.0"), codeVersion) },
	},
	{
		name: "envelope.patch-version", v1: must("3.6"),
		expected: "A2A-Version: 1.0.1 is served as 1.0.",
		run: func(t *trial) {
			if plain, patched := t.probeVersion("1.0"), t.probeVersion("1.0.1"); patched.code() != plain.code() {
				t.fail(patched, "got %s, but 1.0 got %s", patched, plain)
			}
		},
	},
}

// postProbe asks for an unknown task in an envelope with some members replaced.
func (t *trial) postProbe(replaced object) reply {
	params := withText(object{"id": unknownID()}, map[string]string{"tenant": t.tenant})
	body := object{"jsonrpc": "2.0", "id": "probe", "method": t.methods.getTask, "params": params}
	for name, member := range replaced {
		body[name] = member
	}
	return t.do(t.post(t.user(), body.encode()))
}

func (t *trial) probeVersion(version string) reply {
	req := t.rpc(t.user(), t.methods.getTask, object{"id": unknownID()})
	req.version = version
	return t.do(req)
}
