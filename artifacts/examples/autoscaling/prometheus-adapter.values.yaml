# Values for the chart prometheus-community/prometheus-adapter. They serve Remuda's metric to HorizontalPodAutoscalers.
rules:
  external:
    - seriesQuery: remuda_pool_requested_machines
      resources:
        overrides:
          namespace: {resource: namespace}
      # Unless the HorizontalPodAutoscaler selects one resource, the fullest decides.
      metricsQuery: max by (kind, pool) (<<.Series>>{<<.LabelMatchers>>})
