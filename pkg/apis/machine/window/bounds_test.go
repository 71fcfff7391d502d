package window

import (
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestSchedulesReplaceTheBounds(t *testing.T) {
	var spec v1beta1.MachineAutoscalerSpec
	if err := yaml.UnmarshalStrict([]byte(`{minReplicas: 1, maxReplicas: 10, schedules: [
		{schedule: 0 7 * * MON-FRI, duration: 12h, timeZone: Europe/Berlin, minReplicas: 5},
		{schedule: 0 11 * * *, duration: 1h, minReplicas: 3, maxReplicas: 20},
		{schedule: 0 22 * * *, duration: 4h, maxReplicas: 0}]}`), &spec); err != nil {
		t.Fatal(err)
	}
	// It is a Monday, and Berlin is an hour ahead.
	for hour, want := range map[int]string{1: "0 0 02:00", 3: "1 10 06:00", 6: "5 10 11:00", 11: "5 20 12:00", 18: "1 10 22:00"} {
		least, most, until := Bounds(&spec, time.Date(2030, 1, 7, hour, 30, 0, 0, time.UTC))
		if got := fmt.Sprint(least, most, " ", until.UTC().Format("15:04")); got != want {
			t.Errorf("at half past %d: got %q, want %q", hour, got, want)
		}
	}
}
