version: "2"

run:
  tests: true
  timeout: 30m

# make lint runs go vet itself.
linters:
  default: none
  enable:
    - depguard
    - errcheck
    - ineffassign
    - misspell
    - staticcheck
    - unconvert
    - unused
  settings:
    depguard:
      # One allow-list for each layer in docs/architecture.md. A path that ends in $ is one package, and one
      # that ends in / is all below it. Tests are exempt.
      rules:
        v1beta1:
          list-mode: lax
          files: ["**/pkg/apis/machine/v1beta1/**", "!$test"]
          deny: &module
            - {pkg: github.com/remuda-io/remuda/, desc: "see the layers in docs/architecture.md"}
        version-and-artifacts:
          list-mode: lax
          files: ["**/internal/version/**", "**/artifacts/**", "!**/artifacts/examples/**", "!$test"]
          deny: *module
        keyed:
          list-mode: lax
          files: ["**/internal/keyed/**", "!$test"]
          deny: *module
        examples:
          list-mode: lax
          files: ["**/artifacts/examples/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/machine/v1beta1$
            - github.com/remuda-io/remuda/pkg/generated/
        apis:
          list-mode: lax
          files: ["**/pkg/apis/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
        generated:
          list-mode: lax
          files: ["**/pkg/generated/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
        registry:
          list-mode: lax
          files: ["**/pkg/registry/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/registry$
            - github.com/remuda-io/remuda/pkg/registry/
        cloud:
          list-mode: lax
          files: ["**/pkg/cloud/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/machine/v1beta1$
            - github.com/remuda-io/remuda/pkg/cloud$
            - github.com/remuda-io/remuda/pkg/cloud/
        installation:
          list-mode: lax
          files: ["**/internal/installation/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/machine/v1beta1$
        autoscale:
          list-mode: lax
          files: ["**/internal/autoscale/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/machine/v1beta1$
            - github.com/remuda-io/remuda/internal/autoscale$
            - github.com/remuda-io/remuda/internal/autoscale/
        providers:
          list-mode: lax
          files: ["**/internal/provider/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/machine/v1beta1$
            - github.com/remuda-io/remuda/pkg/cloud$
            - github.com/remuda-io/remuda/pkg/cloud/
            - github.com/remuda-io/remuda/internal/provider/internal/
        framework:
          list-mode: lax
          files: ["**/internal/framework/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
            - github.com/remuda-io/remuda/internal/installation$
            - github.com/remuda-io/remuda/internal/version$
            - github.com/remuda-io/remuda/internal/framework$
            - github.com/remuda-io/remuda/internal/framework/
        disruption:
          list-mode: lax
          files: ["**/internal/disruption/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
            - github.com/remuda-io/remuda/internal/installation$
            - github.com/remuda-io/remuda/internal/version$
            - github.com/remuda-io/remuda/internal/autoscale$
            - github.com/remuda-io/remuda/internal/autoscale/
            - github.com/remuda-io/remuda/internal/disruption$
            - github.com/remuda-io/remuda/internal/disruption/
        account:
          list-mode: lax
          files: ["**/internal/account/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
            - github.com/remuda-io/remuda/internal/installation$
            - github.com/remuda-io/remuda/internal/version$
            - github.com/remuda-io/remuda/internal/framework$
            - github.com/remuda-io/remuda/internal/framework/
            - github.com/remuda-io/remuda/internal/disruption$
            - github.com/remuda-io/remuda/internal/disruption/
            - github.com/remuda-io/remuda/pkg/cloud$
            - github.com/remuda-io/remuda/internal/account$
            - github.com/remuda-io/remuda/internal/account/
        node:
          list-mode: lax
          files: ["**/internal/node/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
            - github.com/remuda-io/remuda/internal/installation$
            - github.com/remuda-io/remuda/internal/version$
            - github.com/remuda-io/remuda/internal/framework$
            - github.com/remuda-io/remuda/internal/framework/
            - github.com/remuda-io/remuda/internal/disruption$
            - github.com/remuda-io/remuda/internal/disruption/
            - github.com/remuda-io/remuda/pkg/cloud$
            - github.com/remuda-io/remuda/internal/node/
        pool:
          list-mode: lax
          files: ["**/internal/pool/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
            - github.com/remuda-io/remuda/internal/installation$
            - github.com/remuda-io/remuda/internal/version$
            - github.com/remuda-io/remuda/internal/framework$
            - github.com/remuda-io/remuda/internal/framework/
            - github.com/remuda-io/remuda/internal/disruption$
            - github.com/remuda-io/remuda/internal/disruption/
            - github.com/remuda-io/remuda/pkg/cloud$
            - github.com/remuda-io/remuda/internal/pool$
            - github.com/remuda-io/remuda/internal/pool/
        controllers:
          list-mode: lax
          files: ["**/internal/controller/*/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
            - github.com/remuda-io/remuda/internal/installation$
            - github.com/remuda-io/remuda/internal/version$
            - github.com/remuda-io/remuda/internal/keyed$
            - github.com/remuda-io/remuda/internal/framework$
            - github.com/remuda-io/remuda/internal/framework/
            - github.com/remuda-io/remuda/internal/disruption$
            - github.com/remuda-io/remuda/internal/disruption/
            - github.com/remuda-io/remuda/pkg/cloud$
            - github.com/remuda-io/remuda/internal/account$
            - github.com/remuda-io/remuda/internal/account/
            - github.com/remuda-io/remuda/internal/node/
            - github.com/remuda-io/remuda/internal/pool$
            - github.com/remuda-io/remuda/internal/pool/
            - github.com/remuda-io/remuda/internal/autoscale$
            - github.com/remuda-io/remuda/internal/autoscale/
        manager:
          list-mode: lax
          files: ["**/pkg/manager/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
            - github.com/remuda-io/remuda/internal/installation$
            - github.com/remuda-io/remuda/internal/version$
            - github.com/remuda-io/remuda/internal/keyed$
            - github.com/remuda-io/remuda/internal/framework$
            - github.com/remuda-io/remuda/internal/framework/
            - github.com/remuda-io/remuda/internal/disruption$
            - github.com/remuda-io/remuda/internal/disruption/
            - github.com/remuda-io/remuda/pkg/cloud$
            - github.com/remuda-io/remuda/internal/account$
            - github.com/remuda-io/remuda/internal/account/
            - github.com/remuda-io/remuda/internal/node/
            - github.com/remuda-io/remuda/internal/pool$
            - github.com/remuda-io/remuda/internal/pool/
            - github.com/remuda-io/remuda/internal/autoscale$
            - github.com/remuda-io/remuda/internal/autoscale/
            - github.com/remuda-io/remuda/internal/controller/
        apiserver:
          list-mode: lax
          files: ["**/internal/apiserver/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
            - github.com/remuda-io/remuda/internal/installation$
            - github.com/remuda-io/remuda/internal/version$
            - github.com/remuda-io/remuda/internal/keyed$
            - github.com/remuda-io/remuda/pkg/registry$
            - github.com/remuda-io/remuda/pkg/registry/
            - github.com/remuda-io/remuda/internal/disruption$
            - github.com/remuda-io/remuda/internal/disruption/
            - github.com/remuda-io/remuda/artifacts$
            - github.com/remuda-io/remuda/internal/apiserver$
            - github.com/remuda-io/remuda/internal/apiserver/
        cli:
          list-mode: lax
          files: ["**/internal/cli/**", "!$test"]
          deny: *module
          allow:
            - github.com/remuda-io/remuda/pkg/apis/
            - github.com/remuda-io/remuda/pkg/generated/
            - github.com/remuda-io/remuda/internal/installation$
            - github.com/remuda-io/remuda/internal/version$
            - github.com/remuda-io/remuda/artifacts$
            - github.com/remuda-io/remuda/internal/disruption$
            - github.com/remuda-io/remuda/internal/disruption/
            - github.com/remuda-io/remuda/internal/pool$
            - github.com/remuda-io/remuda/internal/pool/
            - github.com/remuda-io/remuda/internal/autoscale$
            - github.com/remuda-io/remuda/internal/autoscale/
            # The preview of a hold, and plan, run these on a copy of the fleet.
            - github.com/remuda-io/remuda/internal/framework$
            - github.com/remuda-io/remuda/internal/controller/controlplane$
            - github.com/remuda-io/remuda/internal/controller/drift$
            - github.com/remuda-io/remuda/internal/controller/healthcheck$
            - github.com/remuda-io/remuda/internal/controller/machinedeployment$
            - github.com/remuda-io/remuda/internal/controller/machineset$
            - github.com/remuda-io/remuda/internal/cli$
            - github.com/remuda-io/remuda/internal/cli/
        programs:
          list-mode: lax
          files: ["**/cmd/**", "**/internal/sandbox/**", "**/hack/**", "!$test"]
          deny:
            - {pkg: github.com/remuda-io/remuda/test/, desc: only tests import test/}
        # A package that no list above covers may import nothing at all.
        unplaced:
          list-mode: strict
          allow: [a-new-package-needs-a-rule-in-.golangci.yml]
          files:
            - $all
            - "!$test"
            - "!**/internal/version/**"
            - "!**/internal/keyed/**"
            - "!**/artifacts/**"
            - "!**/pkg/apis/**"
            - "!**/pkg/generated/**"
            - "!**/pkg/registry/**"
            - "!**/pkg/cloud/**"
            - "!**/internal/installation/**"
            - "!**/internal/autoscale/**"
            - "!**/internal/provider/**"
            - "!**/internal/framework/**"
            - "!**/internal/disruption/**"
            - "!**/internal/account/**"
            - "!**/internal/node/**"
            - "!**/internal/pool/**"
            - "!**/internal/controller/*/**"
            - "!**/pkg/manager/**"
            - "!**/internal/apiserver/**"
            - "!**/internal/cli/**"
            - "!**/cmd/**"
            - "!**/internal/sandbox/**"
            - "!**/hack/**"
            - "!**/test/**"
  exclusions:
    generated: strict

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
