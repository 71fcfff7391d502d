//go:build !selected_providers || provider_simulated

package main

import "github.com/remuda-io/remuda/internal/provider/simulated"

func init() { providers["simulated"] = simulated.New() }
