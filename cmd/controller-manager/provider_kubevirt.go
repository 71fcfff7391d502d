//go:build !selected_providers || provider_kubeVirt

package main

import "github.com/remuda-io/remuda/internal/provider/kubevirt"

func init() { providers["kubeVirt"] = kubevirt.New() }
