//go:build !selected_providers || provider_aws

package main

import "github.com/remuda-io/remuda/internal/provider/aws"

func init() { providers["aws"] = aws.New() }
