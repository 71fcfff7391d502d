//go:build !selected_providers || provider_cloudDirector

package main

import "github.com/remuda-io/remuda/internal/provider/clouddirector"

func init() { providers["cloudDirector"] = clouddirector.New() }
