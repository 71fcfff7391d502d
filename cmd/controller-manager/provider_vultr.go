//go:build !selected_providers || provider_vultr

package main

import "github.com/remuda-io/remuda/internal/provider/vultr"

func init() { providers["vultr"] = vultr.New() }
