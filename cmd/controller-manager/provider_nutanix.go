//go:build !selected_providers || provider_nutanix

package main

import "github.com/remuda-io/remuda/internal/provider/nutanix"

func init() { providers["nutanix"] = nutanix.New() }
