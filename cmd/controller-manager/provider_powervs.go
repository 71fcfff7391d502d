//go:build !selected_providers || provider_powerVS

package main

import "github.com/remuda-io/remuda/internal/provider/powervs"

func init() { providers["powerVS"] = powervs.New() }
