# Tests for promtool. Each has a series that must raise its alert, and one that must not.
rule_files: [../chart/files/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a pool that stays short, and not one that is growing or whole
    interval: 1m
    input_series:
      - {series: 'remuda_pool_desired_machines{namespace="a", kind="MachineDeployment", pool="short"}', values: 5x60}
      - {series: 'remuda_pool_available_machines{namespace="a", kind="MachineDeployment", pool="short"}', values: 3x60}
      - {series: 'remuda_pool_desired_machines{namespace="a", kind="MachineDeployment", pool="growing"}', values: 100x60}
      - {series: 'remuda_pool_available_machines{namespace="a", kind="MachineDeployment", pool="growing"}', values: 0+1x60}
      - {series: 'remuda_pool_desired_machines{namespace="a", kind="MachineDeployment", pool="whole"}', values: 5x60}
      - {series: 'remuda_pool_available_machines{namespace="a", kind="MachineDeployment", pool="whole"}', values: 5x60}
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaPoolShort", alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaPoolShort", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{namespace="a", kind="MachineDeployment", pool="short"}', value: 1}]
  - name: a stalled rollout
    interval: 1m
    input_series:
      - {series: 'remuda_pool_stalled{namespace="a", kind="MachineDeployment", pool="stalled"}', values: 1x30}
      - {series: 'remuda_pool_stalled{namespace="a", kind="MachineDeployment", pool="fine"}', values: 0x30}
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaRolloutStalled", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaRolloutStalled", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{namespace="a", kind="MachineDeployment", pool="stalled"}', value: 1}]
  - name: stopped remediation, also while its reason changes
    interval: 1m
    input_series:
      - {series: 'remuda_remediation_stopped{namespace="a", check="stopped", reason="One"}', values: 1x9 stale}
      - {series: 'remuda_remediation_stopped{namespace="a", check="stopped", reason="Another"}', values: _x10 1x20}
      - {series: 'remuda_remediation_stopped{namespace="a", check="fine"}', values: 0x30}
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaRemediationStopped", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaRemediationStopped", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{namespace="a", check="stopped"}', value: 1}]
  - name: one long drain, and not many short ones
    interval: 1m
    input_series:
      - {series: 'remuda_pool_longest_drain_seconds{namespace="a", kind="MachineDeployment", pool="stuck"}', values: 0+60x90}
      - {series: 'remuda_pool_longest_drain_seconds{namespace="a", kind="MachineDeployment", pool="rolling"}', values: 300x90}
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaDrainStuck", alertstate="firing"})
        eval_time: 55m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaDrainStuck", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{labels: '{namespace="a", kind="MachineDeployment", pool="stuck"}', value: 1}]
  - name: an overdue patch
    interval: 1m
    input_series:
      - {series: 'remuda_machines_overdue{namespace="a", account="lab"}', values: 2x70}
      - {series: 'remuda_machines_overdue{namespace="b", account="lab"}', values: 0x70}
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaMachinesOverdue", alertstate="firing"})
        eval_time: 55m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaMachinesOverdue", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{namespace="a", account="lab"}', value: 1}]
  - name: three voters, of which one stops after seventy minutes
    interval: 1m
    input_series:
      - {series: 'remuda_store_voters{instance="a"}', values: 3x140}
      - {series: 'remuda_store_voters{instance="b"}', values: 3x140}
      - {series: 'remuda_store_voters{instance="c"}', values: 3x70 stale}
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaStoreWithoutRedundancy", alertstate="firing"})
        eval_time: 120m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaStoreWithoutRedundancy", alertstate="firing"})
        eval_time: 135m
        exp_samples: [{labels: '{}', value: 1}]
  - name: a single voter
    interval: 1m
    input_series:
      - {series: 'remuda_store_voters{instance="a"}', values: 1x70}
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaStoreWithoutRedundancy", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{}', value: 1}]
  - name: an external etcd
    interval: 1m
    input_series:
      - {series: 'remuda_hold', values: 0x70}
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaStoreWithoutRedundancy", alertstate="firing"})
        eval_time: 65m
        exp_samples: []
  - name: certificates that expire in 14 days and an hour
    interval: 1m
    input_series:
      - {series: 'remuda_control_plane_certificate_expiry_timestamp_seconds{machine="a"}', values: 1213200x130}
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaCertificatesExpiring", alertstate="firing"})
        eval_time: 110m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="RemudaCertificatesExpiring", alertstate="firing"})
        eval_time: 125m
        exp_samples: [{labels: '{machine="a"}', value: 1}]
