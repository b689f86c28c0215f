# promtool test rules alerts_test.yaml. After two steady hours, one profile's inputs grow by half and another's shrink to a tenth.
rule_files: [../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'quantd_profile_values_total{profile="steady"}', values: 0+1000x180}
      - {series: 'quantd_profile_clipped_total{profile="steady"}', values: 0+1x180}
      - {series: 'quantd_profile_squares_total{profile="steady"}', values: 0+100x120 12110+110x59}
      - {series: 'quantd_profile_values_total{profile="grown"}', values: 0+1000x180}
      - {series: 'quantd_profile_clipped_total{profile="grown"}', values: 0+1x120 160+40x59}
      - {series: 'quantd_profile_squares_total{profile="grown"}', values: 0+100x120 12225+225x59}
      - {series: 'quantd_profile_values_total{profile="shrunk"}', values: 0+1000x180}
      - {series: 'quantd_profile_clipped_total{profile="shrunk"}', values: 0+0x180}
      - {series: 'quantd_profile_squares_total{profile="shrunk"}', values: 0+100x120 12001+1x59}
    alert_rule_test:
      - {eval_time: 120m, alertname: QuantdInputsClipped, exp_alerts: []}
      - {eval_time: 120m, alertname: QuantdInputsChangedSize, exp_alerts: []}
      - eval_time: 160m
        alertname: QuantdInputsClipped
        exp_alerts:
          - exp_labels: {profile: grown}
            exp_annotations:
              summary: Over 1% of the values for profile grown lie outside its range. Calibrate it again.
      - eval_time: 160m
        alertname: QuantdInputsChangedSize
        exp_alerts:
          - exp_labels: {profile: grown}
            exp_annotations:
              summary: The inputs for profile grown have changed in size by over a quarter. Has the model changed?
          - exp_labels: {profile: shrunk}
            exp_annotations:
              summary: The inputs for profile shrunk have changed in size by over a quarter. Has the model changed?

  - interval: 1m
    input_series:
      - {series: 'quantd_profile_info{pod="1",profile="same",digest="a"}', values: 1x30}
      - {series: 'quantd_profile_info{pod="2",profile="same",digest="a"}', values: 1x30}
      - {series: 'quantd_profile_info{pod="1",profile="split",digest="a"}', values: 1x30}
      - {series: 'quantd_profile_info{pod="2",profile="split",digest="b"}', values: 1x30}
      - {series: 'quantd_reload_failing{pod="1",files="tokens"}', values: 1x30}
      - {series: 'quantd_reload_failing{pod="1",files="profiles"}', values: 0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuantdProfilesDiffer
        exp_alerts:
          - exp_labels: {profile: split}
            exp_annotations:
              summary: The replicas have different versions of profile split, and so give different codes.
      - eval_time: 20m
        alertname: QuantdFileUnusable
        exp_alerts:
          - exp_labels: {files: tokens}
            exp_annotations:
              summary: A replica cannot read its tokens, and still uses the old ones. Its log says why.
