package faults

import (
	"testing"

	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestTheLedgerFindsWhereTheLogDisagrees(t *testing.T) {
	for name, c := range map[string]struct {
		log  []logged
		want Tally
	}{
		"the truth":                      {[]logged{{"a", 1}, {"b", 2}, {"b", 2}}, Tally{}},
		"a repeat that a crash hid":      {[]logged{{"a", 1}, {"b", 2}}, Tally{}},
		"an accepted push is missing":    {[]logged{{"b", 2}}, Tally{string(Unlogged): 1}},
		"a refused push is delivered":    {[]logged{{"a", 1}, {"b", 2}, {"c", 3}}, Tally{string(Mislogged): 1}},
		"a push that never came is":      {[]logged{{"a", 1}, {"b", 2}, {"z", 4}}, Tally{string(Mislogged): 1}},
		"one delivery is logged twice":   {[]logged{{"a", 1}, {"a", 1}, {"b", 2}}, Tally{string(Mislogged): 1}},
		"a delivery has another's place": {[]logged{{"a", 2}, {"b", 2}}, Tally{string(Mislogged): 1}},
	} {
		l := newLedger()
		l.arrived("/hook", 1, push{"a", "{}", true})
		l.arrived("/hook", 2, push{"b", "{}", true})
		l.arrived("/hook", 2, push{"b", "{}", true})
		l.arrived("/hook", 3, push{"c", "{}", false})
		l.compareLog("node", c.log)
		assert.Equal(t, name, l.close().Breaches(), c.want)
	}
}
