package wire_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	legacy "github.com/a2aproject/a2a-go/a2a"
	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"pgregory.net/rapid"

	"github.com/a2apush/a2apush/a2a/wire"
)

var dialects = []wire.Dialect{wire.V1, wire.V03}

// check runs a property on the same hundred examples every time.
func check[T any](t *testing.T, generate func(*rapid.T) T, property func(T)) {
	t.Helper()
	t.Parallel()
	examples := rapid.Custom(generate)
	for seed := range 100 {
		property(examples.Example(seed))
	}
}

// must is for steps that are not under test, or that cannot fail on sound input.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %s\nwant %s", what, must(json.Marshal(got)), must(json.Marshal(want)))
	}
}

func parsed[T any](t *testing.T, data []byte) T {
	t.Helper()
	var v T
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return v
}

func TestEventsSurviveARoundTripAndShareNoMemory(t *testing.T) {
	check(t, event, func(want sdk.Event) {
		for _, d := range dialects {
			data := must(d.AppendEvent(nil, want))
			if !utf8.Valid(data) || bytes.ContainsAny(data, "\r\n") {
				t.Fatalf("not one line of UTF-8: %q", data)
			}
			got := must(d.DecodeEvent(data))
			equal(t, "second encoding", must(d.AppendEvent([]byte("x"), got))[1:], data)
			clear(data)
			equal(t, d.String(), got, want)
		}
	})
}

func TestATasksPiecesSurviveARoundTrip(t *testing.T) {
	check(t, task, func(want *sdk.Task) {
		for _, d := range dialects {
			equal(t, "task", must(d.DecodeTask(must(d.AppendTask(nil, want)))), want)
			equal(t, "status", must(d.DecodeStatus(must(d.AppendStatus(nil, want.Status)))), want.Status)
			equal(t, "history", must(d.DecodeMessages(must(d.AppendMessages(nil, want.History)))), want.History)
			equal(t, "artifacts", must(d.DecodeArtifacts(must(d.AppendArtifacts(nil, want.Artifacts)))), want.Artifacts)
			for _, m := range want.History {
				equal(t, "message", must(d.DecodeMessage(must(d.AppendMessage(nil, m)))), m)
			}
		}
		equal(t, "metadata", must(wire.DecodeMetadata(must(wire.AppendMetadata(nil, want.Metadata)))), want.Metadata)
	})
}

func TestV1AgreesWithTheSDK(t *testing.T) {
	check(t, event, func(e sdk.Event) {
		theirs := must(json.Marshal(sdk.StreamResponse{Event: e}))
		equal(t, "encoding", parsed[any](t, must(wire.V1.AppendEvent(nil, e))), parsed[any](t, theirs))
		equal(t, "decoding", must(wire.V1.DecodeEvent(theirs)), e)
	})
}

func TestV03AgreesWithTheSDKsConverters(t *testing.T) {
	check(t, event, func(e sdk.Event) {
		theirs := must(json.Marshal(must(a2av0.FromV1Event(e))))
		equal(t, "decoding", must(wire.V03.DecodeEvent(theirs)), e)
		ours := must(wire.V03.AppendEvent(nil, e))
		equal(t, "encoding", must(legacy.UnmarshalEventJSON(ours)), must(legacy.UnmarshalEventJSON(theirs)))
	})
}

func TestV1AgreesWithStrictProtoJSON(t *testing.T) {
	check(t, event, func(e sdk.Event) {
		var pb a2apb.StreamResponse
		if err := protojson.Unmarshal(must(wire.V1.AppendEvent(nil, e)), &pb); err != nil {
			t.Fatal(err)
		}
		for _, style := range []protojson.MarshalOptions{{}, {UseProtoNames: true, UseEnumNumbers: true, EmitUnpopulated: true, Multiline: true}} {
			equal(t, "decoding", must(wire.V1.DecodeEvent(must(style.Marshal(&pb)))), e)
		}
	})
}

func TestSendRequestsAgreeWithTheSDK(t *testing.T) {
	check(t, sendRequest, func(req *sdk.SendMessageRequest) {
		for _, d := range dialects {
			equal(t, "round trip", must(d.DecodeSendRequest(must(d.AppendSendRequest(nil, req)))), req)
		}
		if err := protojson.Unmarshal(must(wire.V1.AppendSendRequest(nil, req)), &a2apb.SendMessageRequest{}); err != nil {
			t.Fatal(err)
		}
		equal(t, "1.0", must(wire.V1.DecodeSendRequest(must(json.Marshal(req)))), req)

		theirs := must(json.Marshal(a2av0.FromV1SendMessageRequest(req)))
		equal(t, "0.3", must(wire.V03.DecodeSendRequest(theirs)), req)
		ours := must(wire.V03.AppendSendRequest(nil, req))
		equal(t, "0.3 encoding", parsed[legacy.MessageSendParams](t, ours), parsed[legacy.MessageSendParams](t, theirs))
	})
}
