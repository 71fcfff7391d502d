package cli

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/redact"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	bundleFolder = "remuda-support/"
	// bundleLogLines is how much of the end of each container's log a bundle has.
	bundleLogLines = 20_000
)

func (p *plugin) supportBundleCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "support-bundle [FILE]",
		Short: "Write Remuda's objects, records, events and logs to one archive, without secrets",
		Long: "Write Remuda's objects, records, events and logs to one archive, without secrets.\n\n" +
			"It has what you may read, in all namespaces or else in this one, and lists what it lacks. It changes nothing in the cluster.",
		Args: cobra.MaximumNArgs(1),
		RunE: p.connected(func(ctx context.Context, args []string) error {
			name := append(args, "remuda-support-"+time.Now().UTC().Format("20060102-150405")+".tar.gz")[0]
			if name == "-" {
				_, err := p.writeBundle(ctx, p.Out)
				return err
			}
			var missing int
			if err := writeWhole(name, func(w io.Writer) (err error) {
				missing, err = p.writeBundle(ctx, w)
				return err
			}); err != nil {
				return err
			}
			if p.say("Wrote %s. It names your hosts, addresses and users, so read it before you share it.", name); missing > 0 {
				p.say("%d parts could not be read; missing.txt says why.", missing)
			}
			return nil
		}),
	}
}

// bundle is an archive that is being written. A part that cannot be read is noted, since Remuda may well be broken.
type bundle struct {
	archive *tar.Writer
	missing []string
	err     error
}

func (b *bundle) add(name string, content []byte, problem error) {
	if problem != nil {
		b.missing = append(b.missing, name+": "+redact.Text(problem.Error()))
		return
	}
	if b.err == nil {
		b.err = b.archive.WriteHeader(&tar.Header{Name: bundleFolder + name, Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()})
	}
	if b.err == nil {
		_, b.err = b.archive.Write(content)
	}
}

func (b *bundle) addYAML(name string, value any, problem error) {
	var plain any
	content, err := yaml.Marshal(value)
	if err = cmp.Or(problem, err, yaml.Unmarshal(content, &plain)); err == nil {
		content, err = yaml.Marshal(withoutSecrets(plain, false))
	}
	b.add(name, content, err)
}

func (p *plugin) writeBundle(ctx context.Context, w io.Writer) (missing int, _ error) {
	compressed := gzip.NewWriter(w)
	b := &bundle{archive: tar.NewWriter(compressed)}
	// That keeps doctor from trying a bootstrap token.
	p.dryRun, p.everywhere = true, p.access(ctx, metav1.NamespaceAll)(permission{verb: "list", resource: "machines"})

	found, err := p.readVersions(ctx)
	b.addYAML("version.yaml", found, err)
	findings, _ := runChecks(ctx, p.checks())
	b.addYAML("doctor.yaml", findings, nil)
	answers, err := p.explainAll(ctx, nil)
	b.addYAML("why.yaml", answers, err)

	collect := func(resource schema.GroupVersionResource, namespace, fields string) {
		objects, err := p.listAll(ctx, resource, namespace, fields)
		b.addYAML(resource.Resource+".yaml", objects, err)
	}
	served, err := p.kube.Discovery().ServerResourcesForGroupVersion(v1beta1.SchemeGroupVersion.String())
	if err != nil {
		b.add("Remuda's objects", nil, err)
		served = &metav1.APIResourceList{}
	}
	for _, resource := range served.APIResources {
		switch {
		case !slices.Contains(resource.Verbs, "list") || resource.Kind == "CloudQuery":
		case resource.Namespaced:
			collect(v1beta1.SchemeGroupVersion.WithResource(resource.Name), p.scope(), "")
		default:
			collect(v1beta1.SchemeGroupVersion.WithResource(resource.Name), "", "")
		}
	}
	core := corev1.SchemeGroupVersion.WithResource
	collect(core("events"), p.scope(), "involvedObject.apiVersion="+v1beta1.SchemeGroupVersion.String())
	collect(core("resourcequotas"), p.scope(), "")
	collect(core("nodes"), "", "")
	collect(core("pods"), v1beta1.SystemNamespace, "")
	collect(core("configmaps"), v1beta1.SystemNamespace, "metadata.name="+installation.ConfigMapName)
	collect(apiServices, "", "metadata.name="+apiServiceName)
	p.addLogs(ctx, b)

	missing = len(b.missing)
	b.add("missing.txt", []byte(strings.Join(append(b.missing, ""), "\n")), nil)
	return missing, errors.Join(ctx.Err(), b.err, b.archive.Close(), compressed.Close())
}

func (p *plugin) listAll(ctx context.Context, resource schema.GroupVersionResource, namespace, fields string) (objects []runtime.Object, _ error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return p.dynamic.Resource(resource).Namespace(namespace).List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: fields}, func(object runtime.Object) error {
		objects = append(objects, object)
		return nil
	})
	return objects, err
}

func (p *plugin) addLogs(ctx context.Context, b *bundle) {
	client := p.kube.CoreV1().Pods(v1beta1.SystemNamespace)
	pods, err := client.List(ctx, metav1.ListOptions{LabelSelector: v1beta1.AppNameLabel})
	if err != nil {
		b.add("logs", nil, err)
		return
	}
	for _, pod := range pods.Items {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			for suffix, previous := range map[string]bool{".log": false, ".previous.log": true} {
				if previous && container.RestartCount == 0 {
					continue
				}
				log, err := client.GetLogs(pod.Name, &corev1.PodLogOptions{Container: container.Name, Previous: previous, TailLines: new(int64(bundleLogLines))}).DoRaw(ctx)
				b.add(fmt.Sprint("logs/", pod.Name, "-", container.Name, suffix), []byte(redact.Text(string(log))), err)
			}
		}
	}
}

// freeFields may contain any text, and so a secret of any form. In a provider's config, metadata is one too.
var freeFields = []string{"content", "preInstallCommands", "preJoinCommands", "extraConfig", "config", "env", "credentialVersion"}

// withoutSecrets cleans a decoded YAML value in place.
func withoutSecrets(value any, inProvider bool) any {
	switch value := value.(type) {
	case string:
		return redact.Text(value)
	case []any:
		for i := range value {
			value[i] = withoutSecrets(value[i], inProvider)
		}
	case map[string]any:
		delete(value, "managedFields")
		for key, member := range value {
			if slices.Contains(freeFields, key) || (inProvider && key == "metadata") {
				value[key] = redact.Mark
				continue
			}
			if annotations, isMap := member.(map[string]any); isMap && key == "annotations" {
				for name := range annotations {
					if !strings.HasPrefix(name, v1beta1.GroupName+"/") {
						annotations[name] = redact.Mark
					}
				}
			}
			value[key] = withoutSecrets(member, inProvider || key == "provider")
		}
	}
	return value
}
