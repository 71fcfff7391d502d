//go:build !selected_providers || provider_digitalOcean

package main

import "github.com/remuda-io/remuda/internal/provider/digitalocean"

func init() { providers["digitalOcean"] = digitalocean.New() }
