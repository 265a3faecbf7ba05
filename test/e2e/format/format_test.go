package format

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/sample"
	"github.com/a2apush/a2apush/test/kit/servertest"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

const fixturePath = "testdata/v1.json.gz"

// recordKinds are the records of format version 1, but for "accepted": that is one number, and
// only a public host gets it.
var recordKinds = strings.Fields(`agent allowance attempt change claim conversation dead format inbox job keyring log peer peers
	proofs published queue revoked runtime sending task watch webhook window`)

type fixture struct {
	// At is when the store was dumped, and Origin where its webhooks were.
	At     time.Time
	Origin string

	Writes     []store.Write
	Readings   []sample.Reading
	Deliveries map[string][]sample.Delivery
}

func TestAStoreOfFormatVersion1OpensWhole(t *testing.T) {
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		host := sample.StartHost(t)
		f := readFixture(t, host.Origin("127.0.0.1"))
		for _, kind := range recordKinds {
			if !slices.ContainsFunc(f.Writes, func(w store.Write) bool { return w.Op == store.OpPut && strings.HasPrefix(w.Key.Name+":", kind+":") }) {
				t.Errorf("the fixture has no %s record", kind)
			}
		}

		// The clock must be right before the first job runs, so it is set on an empty server.
		empty := servertest.Start(t, a2apush.Options{})
		empty.Stop()
		empty.Options.Data, empty.Options.Redis = t.TempDir(), options.Redis
		load(t, empty.Options, f.Writes)
		empty.Clock.Advance(time.Until(f.At))
		s := empty.Another()

		orderDeadLetters(f.Readings)
		sample.Verify(t, s, f.Readings)
		var listed servertest.Answer
		servertest.Eventually(t, "the list of all tasks is complete", func() bool {
			listed = s.Admin(http.MethodGet, "/admin/v1/tasks", "").Must()
			return !listed.Get("incomplete").Bool()
		})
		for _, write := range f.Writes {
			if id, isTask := strings.CutPrefix(write.Key.Name, "task:"); isTask && s.Admin(http.MethodGet, "/admin/v1/tasks/"+id, "").Status == http.StatusOK {
				assert.Contains(t, "the list of all tasks", listed.Body, id)
			}
		}
		checkConsole(t, s, f.At)
		got := deliverAll(t, s, host)
		for name, want := range f.Deliveries {
			if !slices.Equal(got[name], want) {
				t.Errorf("the webhook %s got\n%.2000v\nwant\n%.2000v", name, got[name], want)
			}
		}
		if len(f.Deliveries) != 6 || strings.Contains(s.Log(), "level=ERROR") || strings.Contains(s.Log(), "job failed") {
			t.Errorf("%d webhooks had events, want 6 and a clean log", len(f.Deliveries))
		}
		s.Stop()
		backend := assert.Must(a2apush.OpenStore(t.Context(), s.Options))
		if counted := storekit.ExpectCounted(t, backend); len(counted) < 5 {
			t.Errorf("only %d agents have their bytes counted", len(counted))
		}
		assert.NoError(t, backend.Close())
	})
}

// orderDeadLetters puts the recorded list in today's order. Format 1 listed those of one
// millisecond at random.
func orderDeadLetters(readings []sample.Reading) {
	for i, reading := range readings {
		letters := gjson.GetBytes(reading.Answer, "deadLetters")
		if !letters.IsArray() {
			continue
		}
		ordered := slices.SortedFunc(slices.Values(letters.Array()), func(a, b gjson.Result) int {
			return cmp.Or(b.Get("at").Time().Compare(a.Get("at").Time()), cmp.Compare(b.Get("sequence").Int(), a.Get("sequence").Int()))
		})
		var raw []string
		for _, letter := range ordered {
			raw = append(raw, letter.Raw)
		}
		readings[i].Answer = bytes.Replace(reading.Answer, []byte(letters.Raw), []byte("["+strings.Join(raw, ",")+"]"), 1)
	}
}

// deliverAll returns the waiting events and then the dead letters, as each webhook gets them.
func deliverAll(t *testing.T, s *servertest.Server, host *sample.Host) map[string][]sample.Delivery {
	sample.Drain(t, s, host)
	for _, id := range s.Admin(http.MethodGet, "/admin/v1/webhooks", "").Must().Get("webhooks.#.id").Array() {
		s.Admin(http.MethodPost, "/admin/v1/webhooks/"+id.String()+"/replay", "").Must()
	}
	sample.AwaitDelivered(t, s)
	return host.Accepted()
}

// readFixture returns the fixture with its webhooks moved to origin. That is as long as the
// one it replaces, so each stored value stays well-formed.
func readFixture(t *testing.T, origin string) (f fixture) {
	packed, err := os.ReadFile(fixturePath)
	assert.NoError(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	assert.NoError(t, err)
	assert.NoError(t, json.NewDecoder(unpacker).Decode(&f))
	if len(origin) != len(f.Origin) {
		t.Fatalf("%s cannot take the place of %s", origin, f.Origin)
	}
	move := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte(f.Origin), []byte(origin)) }
	for i := range f.Writes {
		f.Writes[i].Value = move(f.Writes[i].Value)
	}
	for i := range f.Readings {
		f.Readings[i].Answer = move(f.Readings[i].Answer)
	}
	return f
}

// load fills an empty store. On Redis it uses the keys of format 1, which the server has to move.
func load(t *testing.T, options a2apush.Options, writes []store.Write) {
	if options.Redis != "" {
		client := redis.NewClient(assert.Must(redis.ParseURL(options.Redis)))
		assert.NoError(t, errors.Join(redistest.WriteFormat1(t.Context(), client, writes), client.Close()))
		return
	}
	batch := make([]store.Commit, len(writes))
	for i, write := range writes {
		batch[i] = storekit.Writing(write)
	}
	backend := assert.Must(a2apush.OpenStore(t.Context(), options))
	storekit.Apply(t, backend, batch...)
	assert.NoError(t, backend.Close())
}
