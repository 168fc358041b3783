# Alert rules for a scrape job called hpcagent.
groups:
  - name: hpcagent
    rules:
      - alert: HpcagentHeadDaemonDown
        expr: up{job="hpcagent"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A head daemon does not answer. Jobs go on, but without another head no node joins or scales.
      - alert: HpcagentNoHeadLeads
        expr: max(hpcagent_leads) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Too few heads are left. Jobs go on, but changes are paused. See 'hpcagent status'.
      - alert: HpcagentMachinesUnwell
        expr: hpcagent_machines{state=~"failed|offline|waiting"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} machines of {{ $labels.pool }} are {{ $labels.state }}. Run 'hpcagent doctor'."
      - alert: HpcagentPoolPaused
        expr: hpcagent_pool_paused == 1
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} starts no nodes, as they failed to boot. See 'hpcagent status'."
      - alert: HpcagentAutoscalerDown
        expr: hpcagent_autoscaler_working == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No node is made or deleted, so jobs wait and idle nodes bill.
      - alert: HpcagentVaultFailing
        expr: hpcagent_vault_failing == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The head cannot follow Vault. See 'hpcagent status'.
      - alert: HpcagentKeepsRepairing
        expr: increase(hpcagent_events_total{kind="repair"}[1h]) > 20
        labels: {severity: warning}
        annotations:
          summary: Something keeps undoing the agents' work, such as another configuration tool.
