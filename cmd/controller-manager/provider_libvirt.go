//go:build !selected_providers || provider_libvirt

package main

import "github.com/remuda-io/remuda/internal/provider/libvirt"

func init() { providers["libvirt"] = libvirt.New() }
