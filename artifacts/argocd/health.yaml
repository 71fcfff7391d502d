# Teaches Argo CD the health of Remuda's objects, so that a stalled pool does not look green:
#   kubectl patch configmap argocd-cm -n argocd --patch-file health.yaml
# A key with a wildcard works only inside resource.customizations. Merge by hand if you already set that.
data:
  resource.customizations: |
    "machine.remuda.io/*":
      health.lua: |
        local function health(status, message)
          return {status = status, message = message or ""}
        end

        local spec, status = obj.spec or {}, obj.status or {}
        local conditions = {}
        for _, condition in ipairs(status.conditions or {}) do
          conditions[condition.type] = condition
        end
        local function is(name, value)
          return conditions[name] ~= nil and conditions[name].status == value
        end

        if status.failureReason ~= nil then
          return health("Degraded", status.failureMessage)
        end
        if spec.paused then
          return health("Suspended", "spec.paused is set")
        end
        if spec.state == "Inactive" then
          return health("Suspended", "spec.state is Inactive")
        end
        if status.observedGeneration ~= nil and status.observedGeneration < obj.metadata.generation then
          return health("Progressing", "Remuda has not seen the latest change yet")
        end
        for _, name in ipairs({"Hold", "Blocked", "Conflict", "Degraded", "RemediationStopped"}) do
          if is(name, "True") then
            return health("Degraded", conditions[name].message)
          end
        end
        for _, name in ipairs({"Progressing", "RemediationAllowed"}) do
          if is(name, "False") then
            return health("Degraded", conditions[name].message)
          end
        end
        if is("Progressing", "True") and conditions.Progressing.reason ~= "Complete" then
          local waitsAsTold = {OutsideWindow = true, WaitingForDeletion = true, AwaitingDeletion = true}
          if waitsAsTold[conditions.Progressing.reason] and is("Ready", "True") then
            return health("Suspended", conditions.Progressing.message)
          end
          return health("Progressing", conditions.Progressing.message)
        end

        local growing = {Machine = status.phase ~= "Running", MachineSet = true, MachineDeployment = true, ControlPlaneMachineSet = true}
        if is("Ready", "True") then
          return health("Healthy")
        elseif growing[obj.kind] then
          return health("Progressing", (conditions.Ready or conditions.InstanceReady or {}).message)
        elseif conditions.Ready ~= nil then
          return health("Degraded", conditions.Ready.message)
        elseif obj.kind == "CloudAccount" then
          return health("Progressing", "Remuda has not connected yet")
        end
        return health("Healthy")
