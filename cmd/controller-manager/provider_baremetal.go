//go:build !selected_providers || provider_bareMetal

package main

import "github.com/remuda-io/remuda/internal/provider/baremetal"

func init() { providers["bareMetal"] = baremetal.New() }
