package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// offer is an entry of `classes -o json`.
type offer struct {
	Name      string              `json:"name"`
	Capacity  corev1.ResourceList `json:"capacity,omitempty"`
	Zones     []string            `json:"zones,omitempty"`
	Sizes     []string            `json:"sizes,omitempty"`
	Fallbacks []string            `json:"fallbacks,omitempty"`
	// Rejection is the server's answer, for a class that may not be used.
	Rejection string `json:"rejection,omitempty"`
}

func (p *plugin) classesCommand() *cobra.Command {
	var all bool
	command := p.withOutput(&cobra.Command{
		Use:   "classes",
		Short: "List the MachineClasses that you may use in a namespace",
		Args:  cobra.NoArgs,
		RunE: p.connected(func(ctx context.Context, _ []string) error {
			offers, err := p.readOffers(ctx, all)
			if err != nil {
				return err
			}
			return p.result(offers, func() { p.printOffers(offers) })
		}),
	})
	command.Flags().BoolVar(&all, "all", false, "Also list the other classes, with the reason that you may not use them")
	return command
}

// readOffers has the server judge a dry run with each class. A tenant may not read all that the answer depends on.
func (p *plugin) readOffers(ctx context.Context, all bool) ([]offer, error) {
	classes, err := p.remuda.MachineClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	offers := []offer{}
	for _, class := range classes.Items {
		variants := class.Spec.Variants()
		o := offer{Name: class.Name, Capacity: class.Status.Capacity, Zones: variants.ZoneNames(), Sizes: variants.SizeNames(), Fallbacks: variants.FallbackNames()}
		trial := &v1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{GenerateName: "trial-"}}
		trial.Spec.Replicas, trial.Spec.Template.Spec.ClassName = new(int32(0)), class.Name
		_, err := p.remuda.MachineSets(p.namespace).Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		switch {
		// Quota is asked last, and limits how many sets there are, whatever their class.
		case err == nil, apierrors.HasStatusCause(err, v1beta1.CauseResourceQuota):
		case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
			o.Rejection = err.Error()
		default:
			return nil, err
		}
		if all || o.Rejection == "" {
			offers = append(offers, o)
		}
	}
	return offers, nil
}

func (p *plugin) printOffers(offers []offer) {
	rows := [][]string{{"NAME", "CPU", "MEMORY", "GPU", "ZONES", "FALLBACKS", "SIZES"}}
	var rejected []offer
	for _, o := range offers {
		if o.Rejection != "" {
			rejected = append(rejected, o)
			continue
		}
		row := []string{o.Name}
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, v1beta1.ResourceGPU} {
			if amount, known := o.Capacity[name]; known {
				row = append(row, amount.String())
			} else {
				row = append(row, "-")
			}
		}
		rows = append(rows, append(row, cmp.Or(strings.Join(o.Zones, ","), "-"), cmp.Or(strings.Join(o.Fallbacks, ","), "-"), cmp.Or(strings.Join(o.Sizes, ","), "-")))
	}
	switch {
	case len(rows) > 1:
		p.table(rows)
	case len(rejected) == 0:
		p.note("You may use no class in the namespace %s; --all lists the others, and says why.", p.namespace)
	}
	for _, o := range rejected {
		p.say("\nYou may not use %s:\n  %s", o.Name, harmless(o.Rejection))
	}
}
