package backup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ErrNotReady is wrapped by Release's error while waiting may still help.
var ErrNotReady = errors.New("the hold cannot be released yet")

// State reads the installation's identity and hold.
func (c *Client) State(ctx context.Context) (installation.State, error) {
	configMap, err := c.kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Get(ctx, installation.ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return installation.FromConfigMap(nil), nil
	} else if err != nil {
		return installation.State{}, err
	}
	return installation.FromConfigMap(configMap), nil
}

// Hold stops all creates and deletes. It works while Remuda's servers are down.
func (c *Client) Hold(ctx context.Context, reason, message string) error {
	if strings.TrimSpace(message) == "" {
		return errors.New("a hold needs a reason")
	}
	return c.record(ctx, installation.HoldData(reason, message))
}

// Release lifts the hold, unless a restore is unfinished or owners have yet to adopt their objects.
func (c *Client) Release(ctx context.Context) error {
	preview, err := c.Preview(ctx)
	if err != nil || preview.Hold == "" {
		return err
	}
	if preview.HoldReason == v1beta1.HoldRestoring {
		return errors.New("a restore is running, or did not finish: run it again; to continue without what it lacks, replace the hold with `hold set --force`, and release that")
	}
	if len(preview.Unadopted) > 0 {
		return fmt.Errorf("%w: %d objects wait for their owners to adopt them, such as the %s; is the controller-manager running?",
			ErrNotReady, len(preview.Unadopted), preview.Unadopted[0])
	}
	configMaps := c.kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace)
	configMap, err := configMaps.Get(ctx, installation.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if hold := configMap.Data[installation.HoldKey]; hold != preview.Hold {
		return fmt.Errorf("the hold has just changed, to %q", hold)
	}
	configMap.Data = labels.Merge(configMap.Data, installation.HoldData("", ""))
	_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	return err
}

func (c *Client) record(ctx context.Context, values labels.Set) error {
	configMaps := c.kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace)
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		configMap, err := configMaps.Get(ctx, installation.ConfigMapName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		configMap.Data = labels.Merge(configMap.Data, values)
		_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("writing the ConfigMap %s/%s: %w", v1beta1.SystemNamespace, installation.ConfigMapName, err)
	}
	return nil
}
