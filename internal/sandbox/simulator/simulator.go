// Package simulator serves the sandbox's two clouds, each in a process of its own, and lets simulated kubelets
// and tests look into them by a side door that is neither counted nor delayed.
package simulator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/sandbox/guest"
)

// Client is the side door of a simulator, by its host and port. It is a guest.Cloud.
type Client string

// PoweredOn returns the instances that run.
func (c Client) PoweredOn(ctx context.Context) ([]guest.Instance, error) {
	return call[[]guest.Instance](ctx, c, "poweredOn", none{})
}

// UserData returns what an instance was created with.
func (c Client) UserData(ctx context.Context, instance guest.Instance) ([]byte, error) {
	return call[[]byte](ctx, c, "userData", instance)
}

type none struct{}

func call[Reply, Request any](ctx context.Context, c Client, method string, request Request) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+string(c)+"/sandbox/"+method, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(response.Body); err != nil {
		return reply, err
	}
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s: %s", method, bytes.TrimSpace(body))
	}
	return reply, json.Unmarshal(body, &reply)
}

func handle[Reply, Request any](mux *http.ServeMux, method string, work func(context.Context, Request) (Reply, error)) {
	mux.HandleFunc("POST /sandbox/"+method, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := work(r.Context(), request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(reply) // fails only if the client has gone
	})
}

func serve(ctx context.Context, address string, handler http.Handler) error {
	server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func capacity(cpus, memoryBytes int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(cpus, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(memoryBytes, resource.BinarySI),
		corev1.ResourceEphemeralStorage: resource.MustParse("20Gi"),
	}
}
