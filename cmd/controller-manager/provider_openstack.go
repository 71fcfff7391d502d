//go:build !selected_providers || provider_openstack

package main

import "github.com/remuda-io/remuda/internal/provider/openstack"

func init() { providers["openstack"] = openstack.New() }
