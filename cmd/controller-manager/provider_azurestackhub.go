//go:build !selected_providers || provider_azureStackHub

package main

import "github.com/remuda-io/remuda/internal/provider/azure"

func init() { providers["azureStackHub"] = azure.NewStackHub() }
