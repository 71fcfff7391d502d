//go:build !selected_providers || provider_alibaba

package main

import "github.com/remuda-io/remuda/internal/provider/alibaba"

func init() { providers["alibaba"] = alibaba.New() }
