//go:build !selected_providers || provider_ibmCloud

package main

import "github.com/remuda-io/remuda/internal/provider/ibmcloud"

func init() { providers["ibmCloud"] = ibmcloud.New() }
