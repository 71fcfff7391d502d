// Package backup copies all of Remuda's objects to a file and back, recovers its etcd, and works the hold that makes
// both safe. docs/backup.md describes the procedures.
package backup

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
)

// Client works on one cluster.
type Client struct {
	kube    kubernetes.Interface
	dynamic dynamic.Interface
	remuda  clientset.Interface
}

// New returns a Client. Its user needs remuda-admin, to list namespaces and Nodes, and to update the installation's ConfigMap.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 200, 400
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

// Backup writes every object, with its status, as of one instant. It writes nothing unless it has read
// them all. Secrets are the host cluster's, and are not included.
func (c *Client) Backup(ctx context.Context, w io.Writer) (installation.Summary, error) {
	state, err := c.State(ctx)
	if err != nil {
		return installation.Summary{}, err
	}
	if state.ID == "" {
		return installation.Summary{}, fmt.Errorf("the installation has no ID: %s", state.Hold)
	}
	// A backup on a schedule would otherwise replace the good one with what is left of the objects.
	if state.Incomplete() {
		return installation.Summary{}, fmt.Errorf("the backup may lack objects, since Remuda is on hold (%s); to back it up as it is, replace the hold with `hold set --force`", state.Hold)
	}
	resources, err := c.resources()
	if err != nil {
		return installation.Summary{}, err
	}
	backup := installation.Backup{Format: installation.BackupFormat, TakenAt: time.Now().UTC().Truncate(time.Second), InstallationID: state.ID}
	summary := installation.Summary{TakenAt: backup.TakenAt, InstallationID: state.ID, Objects: map[string]int{}}
	var objects []*unstructured.Unstructured
	var at metav1.ListOptions
	for _, resource := range resources {
		list, err := c.dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(resource.Name)).List(ctx, at)
		if err != nil {
			return installation.Summary{}, fmt.Errorf("listing %s: %w", resource.Name, err)
		}
		// All kinds share one etcd, so the first list's version fixes the instant for the rest.
		at = metav1.ListOptions{ResourceVersion: cmp.Or(at.ResourceVersion, list.GetResourceVersion()), ResourceVersionMatch: metav1.ResourceVersionMatchExact}
		for i := range list.Items {
			text, err := list.Items[i].MarshalJSON()
			if err != nil {
				return installation.Summary{}, err
			}
			objects, backup.Objects = append(objects, &list.Items[i]), append(backup.Objects, text)
			summary.Objects[list.Items[i].GetKind()]++
		}
	}
	if backup.Quarantined, err = c.quarantined(ctx, objects); err != nil {
		return installation.Summary{}, err
	}
	quarantined := sets.New(backup.Quarantined...)
	for _, object := range objects {
		if quarantined.Has(object.GetUID()) && object.GetKind() != installation.RecordKind {
			summary.Quarantined++
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	return summary, encoder.Encode(backup)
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

// Restore has the API server set the hold, and bring a backup's objects back as they were. It can be run again.
func (c *Client) Restore(ctx context.Context, from io.Reader) (report installation.RestoreReport, err error) {
	backup, err := installation.ReadBackup(from)
	if err != nil {
		return report, err
	}
	var compressed bytes.Buffer
	body := gzip.NewWriter(&compressed)
	if err := errors.Join(json.NewEncoder(body).Encode(backup), body.Close()); err != nil {
		return report, err
	}
	result := c.remuda.MachineV1beta1().RESTClient().Post().Resource(installation.RestoreResource).
		SetHeader("Content-Type", "application/gzip").Body(compressed.Bytes()).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return report, fmt.Errorf("the API server is missing, or older than this plugin: %w", err)
	} else if err != nil {
		return report, err
	}
	answer, _ := result.Raw() // its error is the one above
	err = json.Unmarshal(answer, &report)
	return report, err
}
