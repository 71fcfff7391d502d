# Every replica of the controller-manager may report a gauge, so the rules take the maximum.
groups:
  - name: remuda
    rules:
      - alert: RemudaAPIUnavailable
        # kube-apiserver reports this one.
        expr: max(aggregator_unavailable_apiservice{name="v1beta1.machine.remuda.io"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Remuda's API does not answer.
          description: No machine is created or remediated, and no namespace can finish deleting. Run `kubectl describe apiservice v1beta1.machine.remuda.io`.
      - alert: RemudaHasNoLeader
        expr: absent(leader_election_master_status{name="remuda-controller-manager"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller-manager of Remuda leads.
          description: No machine is created or remediated. Read `kubectl logs -n remuda-system deployment/remuda-controller-manager`.
      - alert: RemudaOnHold
        expr: max(remuda_hold) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Remuda is on hold, and creates and destroys nothing.
          description: Run `kubectl describe fleetconfig default` for the cause.
      - alert: RemudaAccountNotReady
        expr: max by (account) (remuda_account_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The cloud account {{ $labels.account }} does not answer.
          description: Run `kubectl describe cloudaccount {{ $labels.account }}` for the cause.
      - alert: RemudaAccountThrottled
        expr: sum by (account) (rate(remuda_cloud_throttled_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The cloud of {{ $labels.account }} keeps asking for fewer calls.
          description: Lower the account's spec.limits.requestsPerMinute, or raise the limit in the cloud.
      - alert: RemudaMachinesFailed
        expr: max by (namespace, account) (remuda_machines{phase="Failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Machines in {{ $labels.namespace }} have failed.
          description: Run `kubectl describe machines -n {{ $labels.namespace }}` and read status.failureMessage.
      - alert: RemudaMachinesNotJoining
        # An account in which machines keep joining is busy, and not stuck.
        expr: |
          max by (namespace, account) (remuda_machines{phase=~"Provisioning|Provisioned"}) > 0
          unless on (account) sum by (account) (increase(remuda_machine_join_duration_seconds_count[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Machines in {{ $labels.namespace }} have waited half an hour to join.
          description: Run `kubectl remuda why NAME -n {{ $labels.namespace }}` on one that is not Running.
      - alert: RemudaMachinesStuckDeleting
        expr: max by (namespace, account) (remuda_machines{phase="Deleting"}) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Machines in {{ $labels.namespace }} have been deleting for six hours.
          description: Their Deleting condition names the pod, hook or cloud error for which they wait.
      - alert: RemudaMachinesOverdue
        expr: max by (namespace, account) (remuda_machines_overdue) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Machines in {{ $labels.namespace }} have not been replaced by their deadline.
          description: Run `kubectl remuda status -n {{ $labels.namespace }}` to see them, and what they wait for.
      - alert: RemudaPoolShort
        # A pool that gains machines is busy, and not stuck.
        expr: |
          max by (namespace, kind, pool) (remuda_pool_available_machines) < max by (namespace, kind, pool) (remuda_pool_desired_machines)
          unless max by (namespace, kind, pool) (delta(remuda_pool_available_machines[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The pool {{ $labels.namespace }}/{{ $labels.pool }} has too few available machines.
          description: Run `kubectl remuda why {{ $labels.kind }}/{{ $labels.pool }} -n {{ $labels.namespace }}`.
      - alert: RemudaRolloutStalled
        expr: max by (namespace, kind, pool) (remuda_pool_stalled) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The rollout of {{ $labels.namespace }}/{{ $labels.pool }} has stalled or failed.
          description: Run `kubectl remuda why {{ $labels.kind }}/{{ $labels.pool }} -n {{ $labels.namespace }}`.
      - alert: RemudaRemediationStopped
        expr: max by (namespace, check) (remuda_remediation_stopped) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Unhealthy machines are not being remediated.
          description: Read the conditions of the MachineHealthCheck that the labels name, or else of the FleetConfig.
      - alert: RemudaDrainStuck
        expr: max by (namespace, kind, pool) (remuda_pool_longest_drain_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A drain in {{ $labels.namespace }}/{{ $labels.pool }} has lasted over an hour.
          description: Run `kubectl remuda why {{ $labels.kind }}/{{ $labels.pool }} -n {{ $labels.namespace }}`.
      - alert: RemudaOrphanedInstances
        expr: max by (account) (remuda_orphans) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The account {{ $labels.account }} has instances that belong to no Machine.
          description: They cost money, and Remuda destroys them only when asked. Run `kubectl remuda orphans`.
      - alert: RemudaStoreNearlyFull
        expr: max(remuda_store_fullness_ratio) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Remuda's embedded etcd is over 80% full, and will take no new or larger objects at 100%.
          description: Look for a namespace with very many objects, or raise the API server's --store-quota-bytes.
      - alert: RemudaStoreWithoutRedundancy
        # Each voter that runs reports one series.
        expr: count(remuda_store_voters) <= floor(max(remuda_store_voters) / 2) + 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Remuda's embedded etcd would not survive the loss of one more member.
          description: Run `kubectl remuda store` to see which members serve.
      - alert: RemudaBackupOld
        expr: time() - max(remuda_store_last_backup_timestamp_seconds) > 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The newest snapshot of Remuda's embedded etcd is over six hours old.
          description: Read `kubectl logs -n remuda-system -l app.kubernetes.io/name=remuda-apiserver`. The disk may be full.
      - alert: RemudaBackupBehind
        expr: min(remuda_store_backup_behind_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Remuda's backup in the cluster has lacked a change for over 15 minutes.
          description: Run `kubectl remuda store`. Remuda takes no backup while a hold says that objects may be missing.
      - alert: RemudaCertificatesExpiring
        expr: min by (machine) (remuda_control_plane_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: The certificates of the control-plane Machine {{ $labels.machine }} expire within 14 days.
          description: Run `kubectl -n remuda-system describe rcpms cluster` to see why it has not been replaced.
