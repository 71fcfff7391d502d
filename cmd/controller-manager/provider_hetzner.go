//go:build !selected_providers || provider_hetzner

package main

import "github.com/remuda-io/remuda/internal/provider/hetzner"

func init() { providers["hetzner"] = hetzner.New() }
