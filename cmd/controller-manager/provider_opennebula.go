//go:build !selected_providers || provider_openNebula

package main

import "github.com/remuda-io/remuda/internal/provider/opennebula"

func init() { providers["openNebula"] = opennebula.New() }
