package backup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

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
	return installation.Update(ctx, c.kube.CoreV1(), func(record *installation.Record) error {
		if record.ID == "" {
			return errors.New(installation.FromConfigMap(nil).Hold + ", so Remuda is on hold already")
		}
		record.HoldReason, record.Hold = reason, message
		return nil
	})
}

// Release lifts the hold that was previewed. It does not depend on Remuda's servers, or on any object.
func (c *Client) Release(ctx context.Context, previewed string) error {
	return installation.Update(ctx, c.kube.CoreV1(), func(record *installation.Record) error {
		switch {
		case record.ID == "":
			return errors.New("the hold ends when the API server has recorded the installation's ID; see kubectl remuda doctor")
		case record.Hold != previewed:
			return fmt.Errorf("the hold has just changed, to %q", record.Hold)
		case record.HoldReason == v1beta1.HoldRestoring:
			return errors.New("a restore is running, or did not finish: run it again; to continue without what it lacks, replace the hold with `hold set --force`, and release that")
		}
		record.HoldReason, record.Hold = "", ""
		return nil
	})
}
