package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// poolChecks are those that a tenant may run too. With an account, only its pools are checked.
func (p *plugin) poolChecks(ctx context.Context, account string) []check {
	checks := []check{{name: "Classes", run: p.checkClasses}, {name: "Quota", run: p.checkQuota}}
	pools, err := p.listPools(ctx, account)
	if err != nil || len(pools) == 0 {
		return append(checks, check{name: "Pools", run: func(context.Context) (string, error) { return "none to check " + p.where(), err }})
	}
	return append(checks, pools...)
}

// listPools returns a check for each.
func (p *plugin) listPools(ctx context.Context, account string) (checks []check, _ error) {
	f, err := p.readFleet(ctx, p.scope())
	if err != nil {
		return nil, err
	}
	classNamed := map[string]*v1beta1.MachineClass{}
	if account != "" {
		if _, err := p.remuda.CloudAccounts().Get(ctx, account, metav1.GetOptions{}); err != nil {
			return nil, err
		}
		classes, err := p.remuda.MachineClasses().List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, class := range classes.Items {
			classNamed[class.Name] = &class
		}
	}
	add := func(k kind, pool metav1.Object, spec *v1beta1.PoolSpec) {
		if pool.GetDeletionTimestamp() == nil && (account == "" || slices.Contains(resolve.Accounts(spec, classNamed[spec.Template.Spec.ClassName]), account)) {
			checks = append(checks, check{
				name: "Pool " + pool.GetNamespace() + "/" + pool.GetName(),
				run:  func(ctx context.Context) (string, error) { return p.checkPool(ctx, k, pool) },
			})
		}
	}
	for _, d := range f.deployments {
		add(deploymentKind, &d, &d.Spec.PoolSpec)
	}
	for _, set := range f.sets {
		if owner := metav1.GetControllerOfNoCopy(&set); owner == nil || !deploymentKind.spelt(owner.Kind) {
			add(setKind, &set, &set.Spec.PoolSpec)
		}
	}
	return checks, nil
}

// checkPool only warns while the pool has somewhere to go.
func (p *plugin) checkPool(ctx context.Context, k kind, pool metav1.Object) (string, error) {
	var answer v1beta1.PoolCheck
	if err := p.remuda.RESTClient().Get().Namespace(pool.GetNamespace()).Resource(k.name + "s").Name(pool.GetName()).SubResource("check").Do(ctx).Into(&answer); err != nil {
		return "", err
	}
	var checked, problems []string
	for _, result := range answer.Results {
		switch {
		case result.Error == "":
			checked = result.Checked
		case result.Fallback != "":
			problems = append(problems, "fallback "+result.Fallback+": "+result.Error)
		case result.Size != "":
			problems = append(problems, strings.TrimSuffix("size "+result.Size+" in zone "+result.Zone, " in zone ")+": "+result.Error)
		case result.Zone != "":
			problems = append(problems, "zone "+result.Zone+": "+result.Error)
		default:
			problems = append(problems, result.Error)
		}
	}
	switch len(problems) {
	case 0:
		return "checked with the cloud: " + strings.Join(checked, ", "), nil
	case len(answer.Results):
		return "", errors.New(strings.Join(problems, "; "))
	}
	return "", warnf("%s", strings.Join(problems, "; "))
}

func (p *plugin) checkClasses(ctx context.Context) (string, error) {
	offers, err := p.readOffers(ctx, true)
	var usable []string
	for _, o := range offers {
		if o.Rejection == "" {
			usable = append(usable, o.Name)
		}
	}
	switch {
	case err != nil:
		return "", err
	case len(usable) > 0:
		return "you may use " + strings.Join(usable, ", ") + " in the namespace " + p.namespace, nil
	case p.access(ctx, p.namespace)(editClass):
		return "none is offered to the namespace " + p.namespace, nil
	}
	return "", warnf("you may use none in the namespace %s; kubectl remuda classes --all says why", p.namespace)
}

func (p *plugin) checkQuota(ctx context.Context) (string, error) {
	quotas, err := p.kube.CoreV1().ResourceQuotas(p.scope()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	var full []string
	for _, quota := range quotas.Items {
		for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			hard, used := quota.Status.Hard[name], quota.Status.Used[name]
			if strings.Contains(string(name), v1beta1.GroupName) && !hard.IsZero() && used.Cmp(hard) >= 0 {
				full = append(full, fmt.Sprintf("%s/%s has used %s of %s %s", quota.Namespace, quota.Name, &used, &hard, name))
			}
		}
	}
	if len(full) > 0 {
		return "", warnf("%s", strings.Join(full, "; "))
	}
	return "no ResourceQuota is used up " + p.where(), nil
}
