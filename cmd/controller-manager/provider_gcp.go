//go:build !selected_providers || provider_gcp

package main

import "github.com/remuda-io/remuda/internal/provider/gcp"

func init() { providers["gcp"] = gcp.New() }
