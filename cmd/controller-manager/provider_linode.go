//go:build !selected_providers || provider_linode

package main

import "github.com/remuda-io/remuda/internal/provider/linode"

func init() { providers["linode"] = linode.New() }
