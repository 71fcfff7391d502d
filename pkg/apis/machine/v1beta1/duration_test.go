package v1beta1

import (
	"encoding/json"
	"strconv"
	"testing"
	"time"
)

func TestADurationReadsBackAsItWasWritten(t *testing.T) {
	for text, length := range map[string]time.Duration{"15m": 15 * time.Minute, "900s": 15 * time.Minute, "15m0s": 15 * time.Minute, "0": 0, "1.5h": 90 * time.Minute} {
		d := Duration{Text: "left over"}
		if err := json.Unmarshal([]byte(strconv.Quote(text)), &d); err != nil || d.Duration != length {
			t.Errorf("%s is read as %v: %v", text, d, err)
		}
		if encoded, err := json.Marshal(d); err != nil || string(encoded) != strconv.Quote(text) {
			t.Errorf("%s is written as %s: %v", text, encoded, err)
		}
		d.Duration = time.Second
		if encoded, err := json.Marshal(d); err != nil || string(encoded) != `"1s"` {
			t.Errorf("%s, changed to a second, is written as %s: %v", text, encoded, err)
		}
	}
	for _, bad := range []string{`"15"`, `"1d"`, `""`, `900`} {
		if json.Unmarshal([]byte(bad), &Duration{}) == nil {
			t.Errorf("%s is accepted", bad)
		}
	}
}
