package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

// span is the value of a flag such as --cpu 2-64. One number is both of its ends.
type span struct{ least, most float64 }

func (s *span) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%g-%g", s.least, s.most), fmt.Sprintf("-%g", s.least))
}
func (*span) Type() string { return "range" }

func (s *span) Set(text string) error {
	from, to, ranges := strings.Cut(text, "-")
	if !ranges {
		to = from
	}
	if !price.Valid(from) || !price.Valid(to) || price.Parse(from) > price.Parse(to) {
		return errors.New("must be a number, or a range such as 2-64")
	}
	s.least, s.most = price.Parse(from), price.Parse(to)
	return nil
}

func (s *span) contains(value float64) bool { return s.least <= value && value <= s.most }

// sizeFilter is the flags of the command sizes.
type sizeFilter struct {
	cpus, memory, memoryPerCPU, gpus span
	architecture                     string
	names                            []string
}

func (p *plugin) sizesCommand() *cobra.Command {
	filter := sizeFilter{cpus: span{2, 64}, memory: span{2, 1024}, memoryPerCPU: span{1.5, 8}}
	command := p.withOutput(&cobra.Command{
		Use:   "sizes ACCOUNT",
		Short: "Write the sizes of a pool or class, from a cloud's catalogue",
		Long: "Write the sizes of a pool or class, from a cloud's catalogue, the smallest first.\n\n" +
			"Where a cloud has no fixed sizes, they are the powers of two within the ranges.",
		Example: "  kubectl remuda sizes aws --cpu 2-64 --name 'm7i.*,c7i.*,r7i.*'",
		Args:    cobra.ExactArgs(1),
		RunE: p.connected(func(ctx context.Context, args []string) error {
			account, err := p.remuda.CloudAccounts().Get(ctx, args[0], metav1.GetOptions{})
			if err != nil {
				return err
			}
			var catalogue v1beta1.SizeCatalogue
			if err := p.remuda.RESTClient().Get().Resource("cloudaccounts").Name(account.Name).SubResource("sizes").Do(ctx).Into(&catalogue); err != nil {
				return err
			}
			sizes, err := filter.choose(account.Spec.Provider, catalogue.Sizes)
			if err != nil {
				return err
			}
			p.format = cmp.Or(p.format, "yaml")
			return p.result(struct {
				Sizes []v1beta1.Size `json:"sizes"`
			}{sizes}, nil)
		}),
	})
	flags := command.Flags()
	flags.Var(&filter.cpus, "cpu", "The number of CPUs")
	flags.Var(&filter.memory, "memory", "The memory, in GiB")
	flags.Var(&filter.memoryPerCPU, "memory-per-cpu", "The memory for each CPU, in GiB")
	flags.Var(&filter.gpus, "gpu", "The number of GPUs")
	flags.StringVar(&filter.architecture, "arch", v1beta1.DefaultArchitecture, "The architecture, which must be that of the image")
	flags.StringSliceVar(&filter.names, "name", nil, "Patterns for the cloud's names, in which * stands for any text")
	return command
}

// choose makes sizes up if the catalogue is empty.
func (f *sizeFilter) choose(provider string, catalogue []v1beta1.CloudSize) (sizes []v1beta1.Size, err error) {
	fixed := len(catalogue) > 0
	if !fixed {
		catalogue = powersOfTwo()
	}
	catalogue = slices.DeleteFunc(catalogue, func(size v1beta1.CloudSize) bool { return !f.admits(size) })
	if len(catalogue) == 0 {
		return nil, errors.New("no size is within these ranges; widen --cpu, --memory, --memory-per-cpu or --gpu, or check --arch and --name")
	}
	if len(catalogue) > validation.MaxSizes {
		return nil, fmt.Errorf("%d sizes match, and a pool can have %d; narrow them with --name, --cpu or --memory-per-cpu", len(catalogue), validation.MaxSizes)
	}
	slices.SortStableFunc(catalogue, func(a, b v1beta1.CloudSize) int {
		return cmp.Or(a.Capacity.Cpu().Cmp(*b.Capacity.Cpu()), a.Capacity.Memory().Cmp(*b.Capacity.Memory()))
	})
	for _, found := range catalogue {
		size := v1beta1.Size{Name: strings.Trim(fmt.Sprintf("%.63s", notInLabel.ReplaceAllString(found.Name, "-")), "-._")}
		if size.Provider, err = overridesFor(provider, found, fixed); err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

func (f *sizeFilter) admits(size v1beta1.CloudSize) bool {
	cpus, gib := size.Capacity.Cpu().AsApproximateFloat64(), size.Capacity.Memory().AsApproximateFloat64()/(1<<30)
	gpus := size.Capacity[v1beta1.ResourceGPU]
	named := len(f.names) == 0 || slices.ContainsFunc(f.names, func(pattern string) bool {
		matches, _ := path.Match(strings.ToLower(pattern), strings.ToLower(size.Name)) // a malformed pattern matches nothing
		return matches
	})
	return named && f.cpus.contains(cpus) && f.memory.contains(gib) && f.memoryPerCPU.contains(gib/cpus) &&
		f.gpus.contains(gpus.AsApproximateFloat64()) && cmp.Or(size.Architecture, f.architecture) == f.architecture
}

func powersOfTwo() (sizes []v1beta1.CloudSize) {
	for cpus := int64(1); cpus <= 256; cpus *= 2 {
		for gib := int64(1); gib <= 4096; gib *= 2 {
			sizes = append(sizes, v1beta1.CloudSize{Name: fmt.Sprint(cpus, "x", gib), Capacity: corev1.ResourceList{
				corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(gib<<30, resource.BinarySI),
			}})
		}
	}
	return sizes
}

// overridesFor returns the first spelling of a size that the provider's overrides have the fields for.
func overridesFor(provider string, size v1beta1.CloudSize, fixed bool) (v1beta1.ProviderOverrides, error) {
	name, _ := json.Marshal(size.Name) // a string always marshals
	spellings := []string{`"cpus": %[2]d, "memory": %[3]q`, `"vcpus": %[2]d, "memory": %[3]q`, `"vcpuSockets": %[2]d, "vcpusPerSocket": 1, "memory": %[3]q`}
	if fixed {
		spellings = nil
		for _, field := range []string{"instanceType", "vmSize", "machineType", "flavor", "serverType", "size", "type", "plan", "profile"} {
			spellings = append(spellings, `"`+field+`": %[4]s`)
		}
	}
	for _, spelling := range spellings {
		var overrides v1beta1.ProviderOverrides
		if yaml.UnmarshalStrict(fmt.Appendf(nil, "{%[1]q: {"+spelling+"}}", provider, size.Capacity.Cpu().Value(), size.Capacity.Memory(), name), &overrides) == nil {
			return overrides, nil
		}
	}
	return v1beta1.ProviderOverrides{}, fmt.Errorf("the sizes of the provider %s cannot be listed; write them by hand", provider)
}
