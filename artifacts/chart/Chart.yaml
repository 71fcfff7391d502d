apiVersion: v2
name: remuda
description: Manages the machines under a Kubernetes cluster
type: application
version: 0.2.0
# The Makefile reads the release's version from here.
appVersion: v0.2.0
kubeVersion: ">=1.31.0-0"
keywords: [machines, nodes, autoscaling]
