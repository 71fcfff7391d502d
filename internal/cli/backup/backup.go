// Package backup copies all of Remuda's objects to a file and back, through the Kubernetes API, and
// works the hold that makes a restore safe. docs/backup.md describes the procedure.
package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
)

// format names the layout of a backup file. A change that older releases would misread needs a new one.
const format = "backup.remuda.io/v1"

// file is a backup. Its objects are unstructured, so that a plugin older than the server loses no kind or field.
type file struct {
	Format         string                       `json:"format"`
	TakenAt        time.Time                    `json:"takenAt"`
	InstallationID string                       `json:"installationID"`
	Objects        []*unstructured.Unstructured `json:"objects"`
	// Quarantined are the objects that had outlived their namespaces.
	Quarantined []types.UID `json:"quarantined,omitempty"`
}

// Client works on one cluster.
type Client struct {
	kube    kubernetes.Interface
	dynamic dynamic.Interface
	remuda  clientset.Interface
}

// New returns a Client. Its user needs remuda-admin, to list namespaces, and to update the installation's ConfigMap.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 200, 400
	// A restore names objects that it has yet to bring back, and the server would warn of each.
	config.WarningHandler = rest.NoWarnings{}
	var c Client
	var err error
	if c.kube, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	c.remuda, err = clientset.NewForConfig(config)
	return &c, err
}

// Summary describes a backup.
type Summary struct {
	TakenAt        time.Time `json:"takenAt"`
	InstallationID string    `json:"installationID"`
	// Objects counts them by kind.
	Objects map[string]int `json:"objects"`
	// Quarantined counts those that a restore leaves out.
	Quarantined int `json:"quarantined,omitempty"`
}

func (f *file) summary() Summary {
	summary := Summary{TakenAt: f.TakenAt, InstallationID: f.InstallationID, Objects: map[string]int{}, Quarantined: len(f.Quarantined)}
	for _, object := range f.Objects {
		summary.Objects[object.GetKind()]++
	}
	return summary
}

// Backup writes every object, with its status, as of one instant. It writes nothing unless it has read
// them all. Secrets are the host cluster's, and are not included.
func (c *Client) Backup(ctx context.Context, w io.Writer) (Summary, error) {
	state, err := c.State(ctx)
	if err != nil {
		return Summary{}, err
	}
	if state.ID == "" {
		return Summary{}, fmt.Errorf("the installation has no ID: %s", state.Hold)
	}
	// A backup on a schedule would otherwise replace the good one with what is left of the objects.
	if state.Incomplete() {
		return Summary{}, fmt.Errorf("the backup may lack objects, since Remuda is on hold (%s); to back it up as it is, replace the hold with `hold set --force`", state.Hold)
	}
	resources, err := c.resources()
	if err != nil {
		return Summary{}, err
	}
	backup := file{Format: format, TakenAt: time.Now().UTC().Truncate(time.Second), InstallationID: state.ID}
	var at metav1.ListOptions
	for _, resource := range resources {
		list, err := c.dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(resource.Name)).List(ctx, at)
		if err != nil {
			return Summary{}, fmt.Errorf("listing %s: %w", resource.Name, err)
		}
		// All kinds share one etcd, so the first list's version fixes the instant for the rest.
		at = metav1.ListOptions{ResourceVersion: cmp.Or(at.ResourceVersion, list.GetResourceVersion()), ResourceVersionMatch: metav1.ResourceVersionMatchExact}
		for i := range list.Items {
			backup.Objects = append(backup.Objects, &list.Items[i])
		}
	}
	if backup.Quarantined, err = c.quarantined(ctx, backup.Objects); err != nil {
		return Summary{}, err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	return backup.summary(), encoder.Encode(backup)
}

// quarantined returns the objects whose namespace is gone, or is a later one of the same name.
func (c *Client) quarantined(ctx context.Context, objects []*unstructured.Unstructured) ([]types.UID, error) {
	namespaces, err := c.kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing namespaces: %w", err)
	}
	current := map[string]string{}
	for _, namespace := range namespaces.Items {
		current[namespace.Name] = string(namespace.UID)
	}
	var found []types.UID
	for _, object := range objects {
		if recorded := object.GetAnnotations()[v1beta1.NamespaceUIDAnnotation]; recorded != "" && recorded != current[object.GetNamespace()] {
			found = append(found, object.GetUID())
		}
	}
	return found, nil
}

// resources returns what the server serves, without subresources.
func (c *Client) resources() ([]metav1.APIResource, error) {
	served, err := c.kube.Discovery().ServerResourcesForGroupVersion(v1beta1.SchemeGroupVersion.String())
	if err != nil {
		return nil, fmt.Errorf("discovering %s: %w", v1beta1.SchemeGroupVersion, err)
	}
	return slices.DeleteFunc(served.APIResources, func(r metav1.APIResource) bool { return strings.Contains(r.Name, "/") }), nil
}

func readFile(r io.Reader) (*file, error) {
	content, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	var backup file
	if err := json.Unmarshal(content, &backup); err != nil {
		return nil, fmt.Errorf("this is not a whole Remuda backup: %w", err)
	}
	switch {
	case backup.Format != format:
		return nil, fmt.Errorf("the file's format is %q, and this release reads %q", backup.Format, format)
	case backup.InstallationID == "":
		return nil, fmt.Errorf("the file has no installationID")
	}
	for i, object := range backup.Objects {
		if object == nil || object.GetAPIVersion() != v1beta1.SchemeGroupVersion.String() || object.GetName() == "" {
			return nil, fmt.Errorf("objects[%d] is not a named object of %s", i, v1beta1.SchemeGroupVersion)
		}
	}
	return &backup, nil
}

// Ref names an object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func refTo(kind string, object metav1.Object) Ref {
	return Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}
