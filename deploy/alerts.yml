# One instance of node_exporter may serve several fabrics' files, so joins also match on fabric and local_port.
groups:
  - name: ibmad
    rules:
      - alert: InfinibandExporterDown
        expr: up{job="ibmad"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}The exporter does not answer, so the fabric's health is unknown."
      # A file has only the timestamp. The age is preferred, since it holds even if the two hosts' clocks differ.
      - alert: InfinibandSweepStale
        expr: (ibmad_sweep_age_seconds or time() - ibmad_sweep_timestamp_seconds) > 600
        labels:
          severity: critical
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}No sweep has ended for 10 minutes. SIGUSR1 makes a running exporter log what it waits for."
      - alert: InfinibandSweepIncomplete
        expr: ibmad_sweep_complete == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}Part of the fabric is not being read. `ibmad audit` says which."
      - alert: InfinibandAuditError
        expr: ibmad_audit_findings{severity="error"} > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $value }} findings of {{ $labels.check }}. `ibmad audit` says what to do."
      # It waits out a reboot. A silence on `host` leaves the alert for a single dead rail, which has no such label.
      - alert: InfinibandHostDown
        expr: ibmad_host_down{status!="accepted"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.host }} is down: it has none of its links."
      - alert: InfinibandLinkDown
        expr: >
          (
            infiniband_switch_port_state == 0
            unless on (instance, fabric, local_port, guid, port)
            (ibmad_host_link_info and on (instance, fabric, local_port, host) ibmad_host_down == 1)
          )
          * on (instance, fabric, local_port, guid) group_left (switch) infiniband_switch_info
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.switch }} port {{ $labels.port }} had a link, and is not Active."
      # A file forgets a host that is off, and a host that boots may have two names.
      - record: ibmad:host_link_falls:30m
        expr: >
          increase(infiniband_switch_port_link_downed_total[30m])
          * on (instance, fabric, local_port, guid, port) group_left (host)
          topk by (instance, fabric, local_port, guid, port) (1, max_over_time(ibmad_host_link_info[30m]))
      # One fall stays below 1.5 though increase() extrapolates. A port that is down has no uplink_info.
      # A boot may drop a host's links three times, but all alike, and the adapters lose their counts. So a host's link
      # flaps if its adapter has counted too, or if it fell over six times and no other rail did as it did.
      - alert: InfinibandLinkFlapping
        expr: >
          (
            (
              increase(infiniband_switch_port_link_downed_total[30m]) > 1.5
              unless on (instance, fabric, local_port, guid, port) max_over_time(ibmad_host_link_info[30m])
            )
            or
            (
              ibmad:host_link_falls:30m > 1.5
              and on (instance, fabric, local_port, guid, port)
              label_replace(
                label_replace(
                  max_over_time(infiniband_hca_uplink_info[30m])
                  and on (instance, fabric, local_port, guid, port)
                  increase(infiniband_hca_port_link_downed_total[30m]) > 1.5,
                  "guid", "$1", "uplink_guid", "(.*)"
                ),
                "port", "$1", "uplink_port", "(.*)"
              )
            )
            or
            (
              ibmad:host_link_falls:30m > 6.5
              unless on (instance, fabric, local_port, host)
              count by (instance, fabric, local_port, host) (ibmad:host_link_falls:30m > 3.5) > 1
            )
          )
          * on (instance, fabric, local_port, guid) group_left (switch) infiniband_switch_info
        labels:
          severity: critical
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.switch }} port {{ $labels.port }} {{ with $labels.host }}to {{ . }} {{ end }}keeps going down."
      # The burst of errors from a link that goes down leaves the 5-minute window before these two fire.
      - alert: InfinibandSymbolErrors
        expr: >
          (rate(infiniband_switch_port_symbol_error_total[5m]) * 60 > 100)
          * on (instance, fabric, local_port, guid, port) group_left (switch, uplink, uplink_port) infiniband_switch_uplink_info
          or
          (rate(infiniband_hca_port_symbol_error_total[5m]) * 60 > 100)
          * on (instance, fabric, local_port, guid, port) group_left (hca, uplink, uplink_port) infiniband_hca_uplink_info
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.switch }}{{ $labels.hca }} port {{ $labels.port }} to {{ $labels.uplink }} has symbol errors. Reseat the cable."
      - alert: InfinibandReceiveErrors
        expr: >
          (rate(infiniband_switch_port_receive_errors_total[5m]) > 1)
          * on (instance, fabric, local_port, guid, port) group_left (switch, uplink, uplink_port) infiniband_switch_uplink_info
          or
          (rate(infiniband_hca_port_receive_errors_total[5m]) > 1)
          * on (instance, fabric, local_port, guid, port) group_left (hca, uplink, uplink_port) infiniband_hca_uplink_info
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.switch }}{{ $labels.hca }} port {{ $labels.port }} to {{ $labels.uplink }} receives bad packets. Reseat the cable."
      - alert: InfinibandDiscards
        expr: >
          (rate(infiniband_switch_port_transmit_discards_total[5m]) > 1)
          * on (instance, fabric, local_port, guid, port) group_left (switch, uplink, uplink_port) infiniband_switch_uplink_info
          or
          (rate(infiniband_hca_port_transmit_discards_total[5m]) > 1)
          * on (instance, fabric, local_port, guid, port) group_left (hca, uplink, uplink_port) infiniband_hca_uplink_info
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.switch }}{{ $labels.hca }} port {{ $labels.port }} to {{ $labels.uplink }} drops packets. Look at congestion and routes."
      - alert: InfinibandCongestion
        expr: >
          (rate(infiniband_switch_port_transmit_wait_total[5m]) > 1e6)
          * on (instance, fabric, local_port, guid, port) group_left (switch, uplink, uplink_port) infiniband_switch_uplink_info
          or
          (rate(infiniband_hca_port_transmit_wait_total[5m]) > 1e6)
          * on (instance, fabric, local_port, guid, port) group_left (hca, uplink, uplink_port) infiniband_hca_uplink_info
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.switch }}{{ $labels.hca }} port {{ $labels.port }} to {{ $labels.uplink }} waits to send."
      - alert: InfinibandCounterSaturated
        expr: count without (guid, port) (ibmad_port_saturated) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.counter }} has stopped on {{ $value }} ports, so alerts on it are blind there."
      - alert: InfinibandHistoryNotWritten
        expr: ibmad_history_writable == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}The history cannot be written. The exporter's log says why."
      - alert: InfinibandFileIgnored
        expr: ibmad_files_current == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}A plan or accept file is broken or missing, so an earlier one is in force. The exporter's log says why."
  # No master, or several, is an error of the audit.
  - name: ibmad-sm
    rules:
      # A master is also silent while it computes routes, which can take minutes on a large fabric.
      - alert: InfinibandManagerStuck
        expr: ibmad_sm_stuck == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}The master subnet manager on {{ $labels.host }} seems stuck. Read its log."
      - alert: InfinibandManagerFailover
        expr: >
          ibmad_sm_master
          and ignoring (guid, host)
          count without (guid) (count without (host) (max_over_time(ibmad_sm_master[1h]))) > 1
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}The master subnet manager has moved in the last hour, and is now on {{ $labels.host }}."
      - alert: InfinibandStandbyLost
        expr: >
          ibmad_sm_managers{state="standby"} < max_over_time(ibmad_sm_managers{state="standby"}[1d])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}Fewer standby subnet managers answer than in the last day: {{ $value }}. `ibmad sm` lists them."
      - alert: InfinibandManagerMisplaced
        expr: ibmad_sm_misplaced == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}The master subnet manager runs on {{ $labels.host }}, which --expect-sm does not allow."
  # These need `exporter --phy`. Their windows suit a --phy-interval of up to 15 minutes.
  - name: ibmad-phy
    rules:
      # The limits are the audit's: they depend on the link's error correction, and --ber-limit changes them.
      - alert: InfinibandBerTooHigh
        expr: >
          ibmad_phy_fault{severity="error"}
          * on (instance, fabric, local_port, guid, port) group_left (name, label, uplink, serial_number) ibmad_phy_info
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.name }} port {{ $labels.label }} to {{ $labels.uplink }} has far too many bit errors. Reseat or replace cable {{ $labels.serial_number }}."
      - alert: InfinibandBerHigh
        expr: >
          ibmad_phy_fault{severity="warning"}
          * on (instance, fabric, local_port, guid, port) group_left (name, label, uplink, serial_number) ibmad_phy_info
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.name }} port {{ $labels.label }} to {{ $labels.uplink }} has too many bit errors. `ibmad cable` says more."
      # 99 ports in 100 of a working fabric are under 1e-7, and a rise that stays there is no news.
      - alert: InfinibandBerRising
        expr: >
          (
            rate(ibmad_phy_raw_errors_total[1h]) / rate(ibmad_phy_bit_count_total[1h]) > 1e-7
            > 10 * rate(ibmad_phy_raw_errors_total[1h] offset 1d) / rate(ibmad_phy_bit_count_total[1h] offset 1d)
          )
          * on (instance, fabric, local_port, guid, port) group_left (name, label, uplink, serial_number) ibmad_phy_info
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.name }} port {{ $labels.label }} to {{ $labels.uplink }} has ten times the raw BER that it had a day ago."
      - alert: InfinibandModuleHot
        expr: >
          (ibmad_module_temperature_celsius > ignoring (limit) ibmad_module_temperature_limit_celsius{limit="high"})
          * on (instance, fabric, local_port, guid, port) group_left (name, label, uplink, serial_number) ibmad_phy_info
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}The module in {{ $labels.name }} port {{ $labels.label }} to {{ $labels.uplink }} is at {{ $value }} °C, over its own limit. Check the airflow."
      - alert: InfinibandLaneDim
        expr: >
          (
            ibmad_module_receive_power_dbm
            < on (instance, fabric, local_port, guid, port) group_left ibmad_module_receive_power_limit_dbm{limit="low"}
          )
          * on (instance, fabric, local_port, guid, port) group_left (name, label, uplink, serial_number) ibmad_phy_info
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}{{ $labels.name }} port {{ $labels.label }} to {{ $labels.uplink }} receives too little light on lane {{ $labels.lane }}. Clean and reseat the fibre."
      - alert: InfinibandLinkQualityStale
        expr: >
          ibmad_phy_age_seconds > 3 * ibmad_phy_interval_seconds + 300 or ibmad_phy_pending_ports > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ with or $labels.fabric $labels.local_port }}{{ . }}: {{ end }}Link quality is not being read in time. Give the exporter a longer --phy-interval."
