//go:build !selected_providers || provider_azure

package main

import "github.com/remuda-io/remuda/internal/provider/azure"

func init() { providers["azure"] = azure.New() }
