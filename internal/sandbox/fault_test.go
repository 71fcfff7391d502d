package sandbox

import (
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestFaultsAddUpUntilTheyAreCleared(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cloud, err := simulated.NewServer("")
	must(err)
	server, dir := httptest.NewServer(cloud), t.TempDir()
	defer server.Close()
	must(os.WriteFile(filepath.Join(dir, portsFile), fmt.Appendf(nil, `{%q: %d}`, Simulated, server.Listener.Addr().(*net.TCPAddr).Port), 0o600))
	inject := func(words string) error {
		command := newCommand()
		command.SetErr(io.Discard)
		command.SetArgs(append([]string{"--dir", dir, "fault"}, strings.Fields(words)...))
		return command.Execute()
	}
	control := simulated.NewControl(server.URL, Simulated)
	want := func(wanted simulated.Settings) {
		t.Helper()
		if got, err := control.Settings(t.Context()); err != nil || !reflect.DeepEqual(got, wanted) {
			t.Errorf("the settings are %+v (%v), want %+v", got, err, wanted)
		}
	}
	must(inject("no-capacity b"))
	must(inject("quota 3"))
	for _, mistake := range []string{"quota many", "quota", "stop nobody", "flood"} {
		if inject(mistake) == nil {
			t.Errorf("%q is accepted", mistake)
		}
	}
	want(simulated.Settings{Capacity: []simulated.Capacity{{Zone: "b"}}, Quota: new(3)})
	must(inject("clear"))
	want(simulated.Settings{})

	_, err = control.Plant(t.Context(), simulated.Instance{Name: "worker"}, nil)
	must(err)
	must(inject("stop worker"))
	if instances, err := control.Instances(t.Context()); err != nil || instances[0].State != v1beta1.InstanceStopped {
		t.Errorf("the instances are %+v (%v)", instances, err)
	}
}
