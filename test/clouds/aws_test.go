package clouds

import (
	"fmt"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/aws/fake"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestAHundredAWSMachinesKeepToTheBucketInThreeCallsEach(t *testing.T) {
	const machines = 100
	f := harness.Serial(t)
	f.Timeout = 5 * time.Minute
	ec2 := fake.Start(t)
	ec2.RunClock(1)
	ec2.Do(func() { ec2.LimitLaunches, ec2.FullPages = true, true })
	backend := ec2.Backend()
	startPool(f, "aws", clouds["aws"].config, backend, 0)

	start := time.Now()
	f.Scale("workers", machines)
	f.Eventually("every launch", func() error {
		if launched := len(backend.Instances()); launched < machines {
			return fmt.Errorf("%d are launched", launched)
		}
		return nil
	})
	launched := time.Since(start)
	f.WaitMachines(machines, "provisioned", func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })
	var throttled int
	ec2.Do(func() { throttled = ec2.ThrottledLaunches })
	t.Logf("the launches took %.1f s, where the bucket allows 47.5 s; there were %d calls, and %d were throttled", launched.Seconds(), ec2.Calls(), throttled)
	if ec2.Calls() > 3*machines {
		t.Errorf("%d machines took %d calls", machines, ec2.Calls())
	}
	ec2.RunClock(20)
	f.Scale("workers", 0)
	f.WaitRunning(0)
}
