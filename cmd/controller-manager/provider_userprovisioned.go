//go:build !selected_providers || provider_userProvisioned

package main

import "github.com/remuda-io/remuda/internal/provider/userprovisioned"

func init() { providers["userProvisioned"] = userprovisioned.New() }
