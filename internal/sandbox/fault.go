package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// fault is a way in which the simulated cloud misbehaves. It has either set, or strike for one that hits an instance.
type fault struct {
	use, short string
	set        func(settings *simulated.Settings, argument string) error
	strike     func(control *simulated.Control, ctx context.Context, id string) error
}

func always(change func(*simulated.Settings, string)) func(*simulated.Settings, string) error {
	return func(settings *simulated.Settings, argument string) error {
		change(settings, argument)
		return nil
	}
}

var faults = []fault{
	{use: "no-capacity [ZONE]", short: "Reject new instances, in one zone or in all", set: always(func(s *simulated.Settings, zone string) {
		s.Capacity = append(s.Capacity, simulated.Capacity{Zone: zone})
	})},
	{use: "quota INSTANCES", short: "Limit the account to a number of instances", set: func(s *simulated.Settings, argument string) error {
		limit, err := strconv.ParseUint(argument, 10, 31)
		if s.Quota = new(int(limit)); err != nil {
			return fmt.Errorf("%q is not a number of instances", argument)
		}
		return nil
	}},
	{use: "missing-image IMAGE", short: "Remove an image", set: always(func(s *simulated.Settings, image string) { s.MissingImages = append(s.MissingImages, image) })},
	{use: "wrong-password", short: "Reject the account's credential", set: always(func(s *simulated.Settings, _ string) { s.Password = "changed" })},
	{use: "throttle", short: "Ask for fewer calls", set: always(func(s *simulated.Settings, _ string) { s.Throttle = 10 * time.Second })},
	{use: "outage", short: "Fail every call", set: always(func(s *simulated.Settings, _ string) { s.Unavailable = true })},
	{use: "hang", short: "Answer no call", set: always(func(s *simulated.Settings, _ string) { s.Dead = true })},
	{use: "lost-replies", short: "Lose the reply to every second create or delete", set: always(func(s *simulated.Settings, _ string) { s.LoseEvery = 2 })},
	{use: "clear", short: "End all of the account's faults", set: always(func(s *simulated.Settings, _ string) { *s = simulated.Settings{} })},
	{use: "stop MACHINE", short: "Power an instance off", strike: func(control *simulated.Control, ctx context.Context, id string) error {
		return control.SetState(ctx, id, v1beta1.InstanceStopped)
	}},
	{use: "interrupt MACHINE", short: "Announce that an instance will be taken back", strike: (*simulated.Control).Interrupt},
	{use: "destroy MACHINE", short: "Remove an instance without a word", strike: (*simulated.Control).Destroy},
}

func faultCommand(dir *string) *cobra.Command {
	command := &cobra.Command{
		Use: "fault", Short: "Make the simulated cloud of a running sandbox misbehave", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	account := command.PersistentFlags().String("account", Simulated, "the CloudAccount")
	for _, f := range faults {
		arguments := cobra.ExactArgs(strings.Count(f.use, " "))
		if strings.Contains(f.use, "[") {
			arguments = cobra.MaximumNArgs(1)
		}
		command.AddCommand(&cobra.Command{
			Use: f.use, Short: f.short, Args: arguments, SilenceUsage: true,
			RunE: func(command *cobra.Command, args []string) error {
				ports, err := readPorts(*dir)
				if err != nil {
					return fmt.Errorf("no sandbox runs in %s: %w", *dir, err)
				}
				return f.inject(command.Context(), simulated.NewControl("http://"+loopback(ports[Simulated]), *account), append(args, "")[0])
			},
		})
	}
	return command
}

func (f fault) inject(ctx context.Context, control *simulated.Control, argument string) error {
	if f.strike != nil {
		instances, err := control.Instances(ctx)
		if err != nil {
			return err
		}
		instances = slices.DeleteFunc(instances, func(i simulated.Instance) bool {
			return i.Name != argument && cloud.IdentityOf(i.Tags).Machine != argument
		})
		if len(instances) != 1 {
			return fmt.Errorf("%q names %d of the simulated account's instances; give the name of a Machine or of its Node", argument, len(instances))
		}
		return f.strike(control, ctx, instances[0].ID)
	}
	settings, err := control.Settings(ctx)
	if err = cmp.Or(err, f.set(&settings, argument)); err != nil {
		return err
	}
	if err := control.Set(ctx, settings); err != nil {
		return err
	}
	return control.ExpireLogins(ctx)
}
