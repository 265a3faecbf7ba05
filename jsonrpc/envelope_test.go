package jsonrpc_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/jsonrpc"
	"github.com/a2apush/a2apush/test/kit/assert"
)

// In these bodies, SEND stands for the version's name of SendMessage.
var badBodies = []struct {
	body, id string
	code     int
}{
	{``, "null", -32700},
	{`{"jsonrpc":"2.0","id":1,"method":"SEND","params":{"mess`, "null", -32700},
	{rpc("1", "SEND", hello) + `x`, "null", -32700},
	{rpc("1", "SEND", hello) + `{}`, "null", -32700},
	{`[` + rpc("1", "SEND", hello) + `,]`, "null", -32700},
	{rpc("01", "SEND", hello), "null", -32700},
	{strings.Repeat("[", 20000), "null", -32700},
	{`{"id":1,"method":"SEND"}`, "1", -32600},
	{`{"jsonrpc":2.0,"method":"SEND"}`, "null", -32600},
	{`{"jsonrpc":"2.0","id":"a","method":5}`, `"a"`, -32600},
	{rpc("{}", "SEND", hello), "null", -32600},
	{rpc("true", "SEND", hello), "null", -32600},
	{rpc("\"\xff\"", "SEND", hello), "null", -32600},
	{`[]`, "null", -32600},
	{`"SEND"`, "null", -32600},
	{rpc("1", "nothing", hello), "1", -32601},
	{rpc("1", "SEND", `"x"`), "1", -32602},
	{rpc("1", "SEND", `{"message":{"parts":[null]}}`), "1", -32602},
	{`{"jsonrpc":"2.0","id":1,"method":"SEND"}`, "1", -32602},
}

func TestBadBodies(t *testing.T) {
	h := endpoint(scripted{}, jsonrpc.Options{})
	for version, names := range versions {
		for _, c := range badBodies {
			w := post(h, strings.ReplaceAll(c.body, "SEND", names.send), "A2A-Version", version)
			got := answer(t, w)
			assert.Equal(t, c.body, []any{w.Code, got.Error.Code, string(got.ID), got.Result == nil}, []any{200, c.code, c.id, true})
			assert.Equal(t, "data is an array only in 1.0", got.Error.Data[0] == '[', version == "1.0")
		}
	}
}

func TestIDsAreEchoedByteForByte(t *testing.T) {
	h := endpoint(scripted{}, jsonrpc.Options{})
	for _, id := range []string{"-1", "1.5", "1E+400", "9007199254740993", "null", `""`, `"\u0061<é"`} {
		w := post(h, "\uFEFF "+rpc(" "+id+"\n", "SendMessage", hello)+"\r\n")
		assert.Contains(t, "the answer", w.Body.String(), `{"jsonrpc":"2.0","id":`+id+`,"result":`)
		assert.Equal(t, "Content-Length", w.Header().Get("Content-Length"), strconv.Itoa(w.Body.Len()))
	}
}

func batchOf(n int, call string) string { return "[" + strings.Repeat(call+",", n-1) + call + "]" }

func TestBatchesAndNotifications(t *testing.T) {
	sent := 0
	h := endpoint(scripted{send: func(*auth.Caller) (sdk.Event, error) {
		sent++
		return saying("hi"), nil
	}}, jsonrpc.Options{})
	notification := rpc("", "SendMessage", hello)

	var got []any
	for _, r := range parse[[]response](t, post(h, "["+strings.Join([]string{
		notification, rpc("3", "SendMessage", hello), "5", rpc("", "nothing", "{}"),
		rpc("2", "SendStreamingMessage", hello), rpc("1", "SendMessage", hello), notification,
	}, ",")+"]").Body.String()) {
		got = append(got, string(r.ID), r.Error.Code)
	}
	assert.Equal(t, "answers", got, []any{"3", 0, "null", -32600, "2", -32600, "1", 0})
	assert.Equal(t, "sent", sent, 4)

	sent = 0
	for _, body := range []string{notification, batchOf(jsonrpc.MaxBatch, notification)} {
		w := post(h, body)
		assert.Equal(t, "notifications", []int{w.Code, w.Body.Len()}, []int{http.StatusNoContent, 0})
	}
	assert.Equal(t, "too long", answer(t, post(h, batchOf(jsonrpc.MaxBatch+1, notification))).Error.Code, -32600)
	assert.Equal(t, "sent", sent, 1+jsonrpc.MaxBatch)
}

func TestALargeBatchIsSentAsItGrows(t *testing.T) {
	const size = 100 << 10
	w, large := httptest.NewRecorder(), saying(strings.Repeat("x", size))
	var answersSent []int
	h := endpoint(scripted{send: func(*auth.Caller) (sdk.Event, error) {
		answersSent = append(answersSent, w.Body.Len()/size)
		return large, nil
	}}, jsonrpc.Options{})
	notification := rpc("", "SendMessage", hello)
	h.ServeHTTP(w, request("/a2a", "["+strings.Join([]string{
		rpc("1", "SendMessage", hello), notification, rpc("2", "SendMessage", hello), rpc("3", "nothing", "{}"), rpc("4", "SendMessage", hello), notification,
	}, ",")+"]"))
	assert.Equal(t, "answers sent before each message", answersSent, []int{0, 1, 1, 2, 3})
	var got []any
	for _, r := range parse[[]response](t, w.Body.String()) {
		got = append(got, string(r.ID), r.Error.Code)
	}
	assert.Equal(t, "answers", got, []any{"1", 0, "2", 0, "3", -32601, "4", 0})
}

// FuzzEnvelope checks that every answer is JSON, and that the parser agrees with
// encoding/json on what is.
func FuzzEnvelope(f *testing.F) {
	for _, c := range badBodies {
		if len(c.body) < 1000 {
			f.Add(strings.ReplaceAll(c.body, "SEND", "SendMessage"), "1.0")
		}
	}
	f.Add(batchOf(2, rpc(`"a"`, "message/send", hello)), "")
	h := endpoint(scripted{}, jsonrpc.Options{})
	f.Fuzz(func(t *testing.T, body, version string) {
		w := post(h, body, "A2A-Version", version)
		if w.Code != http.StatusNoContent && (!json.Valid(w.Body.Bytes()) || !utf8.Valid(w.Body.Bytes())) {
			t.Fatalf("HTTP %d with %q", w.Code, w.Body)
		}
		text := w.Body.String()
		refused := strings.HasPrefix(text, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700`)
		if refused == json.Valid([]byte(strings.TrimPrefix(body, "\uFEFF"))) && !strings.Contains(text, "a batch may hold") {
			t.Fatalf("answered %s", text)
		}
	})
}
