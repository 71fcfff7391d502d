//go:build !selected_providers || provider_vsphere

package main

import "github.com/remuda-io/remuda/internal/provider/vsphere"

func init() { providers["vsphere"] = vsphere.New() }
