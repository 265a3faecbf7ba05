package wire

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/test/kit/assert"
)

// messyJSON has white space, escapes, and keys that are out of order or repeated.
func messyJSON(random *rand.Rand, depth int) string {
	texts := []string{`""`, `"a"`, `"a b"`, `"a\""`, `"a#"`, `"\u0061"`, `"\\"`, `"\n"`, `"é"`, `"data"`, `"value"`, `"<\/>"`}
	kind := random.IntN(4)
	if depth == 0 || kind == 0 {
		scalars := slices.Concat(texts, []string{"null", "true", "-0", "1.50e+3", "12345678901234567890"})
		return scalars[random.IntN(len(scalars))]
	}
	items := make([]string, random.IntN(5))
	for i := range items {
		items[i] = messyJSON(random, depth-1)
		if kind > 1 {
			items[i] = texts[random.IntN(len(texts))] + " :\n" + items[i]
		}
	}
	if kind > 1 {
		return "{ " + strings.Join(items, " , ") + "}"
	}
	return "[" + strings.Join(items, ",\t") + " ]"
}

func TestValuesThatStayJSONMeanWhatDecodedOnesDo(t *testing.T) {
	filler := `{"data":["` + strings.Repeat("x", plainBytes-4) + `"]}`
	lenient := Lenient{Proto03: true, Report: func(Deviation) {}}
	for seed := range uint64(400) {
		value := messyJSON(rand.New(rand.NewPCG(seed, 0)), 4)
		parts := fmt.Sprintf(`{"data":%s,"metadata":{"m":%[1]s}},{"data":{"value":%[1]s},"metadata":{"data_part_compat":true}},{"data":{"data":%[1]s}}`, value)
		for name, decode := range map[string]func(string) *sdk.Message{
			"1.0": func(text string) *sdk.Message { return assert.Must(V1.DecodeMessage([]byte(text))) },
			"0.3": func(text string) *sdk.Message { return assert.Must(V03.DecodeMessage([]byte(text))) },
			"lenient": func(text string) *sdk.Message {
				return assert.Must(lenient.Decode([]byte(text))).Events[0].(*sdk.Message)
			},
		} {
			plain, spared := decode(`{"parts":[`+parts+`]}`), decode(`{"parts":[`+filler+`,`+parts+`]}`)
			spared.Parts = spared.Parts[1:]
			if ExpandedBytes(plain) != 0 || ExpandedBytes(spared) == 0 && value[0] == '{' {
				t.Fatalf("%s, seed %d: the wrong one of the two has JSON left in it", name, seed)
			}
			for _, dialect := range []Dialect{V1, V03} {
				assert.Equal(t, name+" encoded", string(assert.Must(dialect.AppendMessage(nil, spared))), string(assert.Must(dialect.AppendMessage(nil, plain))))
			}
			if !reflect.DeepEqual(Expanded(spared), plain) || !SamePart(spared.Parts[0], plain.Parts[0]) || !json.Valid(assert.Must(json.Marshal(spared))) {
				t.Fatalf("%s, seed %d: %s differs once it is expanded", name, seed, value)
			}
		}
	}
}

func TestLargeDataKeepsTheRulesAndCostsFewAllocations(t *testing.T) {
	request := func(data string) []byte {
		return []byte(`{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"data":[` + strings.Repeat(`{"":0},`, 10_000) + data + `]}]}}`)
	}
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	for data, problem := range map[string]string{nested(MaxDepth): "nests more than", nested(MaxDepth + 1): "nests more than", "\"\xff\"": "UTF-8", "01": "not valid JSON"} {
		if _, err := V1.DecodeSendRequest(request(data)); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, want an error that says %q", err, problem)
		}
	}
	text := request(nested(MaxDepth - 1))
	if allocations := testing.AllocsPerRun(1, func() { assert.Must(V1.DecodeSendRequest(text)) }); allocations > 50 {
		t.Errorf("decoding took %.0f allocations", allocations)
	}
}

func TestValuesAreCountedWhereDecodingMakesThem(t *testing.T) {
	for text, want := range map[string]string{
		`{"parts":[{},{},{}]}`:                   "7 7",
		`{"data":[{},{},{}],"x":[1,2]}`:          "4 10",
		`{"metadata":{"a":[1,2,3],"b":2}}`:       "3 6",
		`{"text":"[,\"{,\\","x":["data",[1,2]]}`: "6 6",
	} {
		assert.Equal(t, text, fmt.Sprint(DecodedValues([]byte(text)), AllValues([]byte(text))), want)
	}
}
