# Prometheus rules for faults that cost recall or safety, while every request still gets a 200.
groups:
  - name: quantd
    rules:
      - alert: QuantdInputsClipped
        expr: |
          sum by (profile) (rate(quantd_profile_clipped_total[15m]))
            / sum by (profile) (rate(quantd_profile_values_total[15m])) > 0.01
        for: 15m
        annotations:
          summary: Over 1% of the values for profile {{ $labels.profile }} lie outside its range. Calibrate it again.

      # Inputs that shrink clip nothing, but use only a few of the codes. The day before is the yardstick.
      - alert: QuantdInputsChangedSize
        expr: |
          abs(ln(
            (sum by (profile) (rate(quantd_profile_squares_total[15m]))
              / sum by (profile) (rate(quantd_profile_values_total[15m])))
            / (sum by (profile) (rate(quantd_profile_squares_total[1d] offset 1h))
              / sum by (profile) (rate(quantd_profile_values_total[1d] offset 1h)))
          )) / 2 > 0.223 # the logarithm of 1.25
        for: 15m
        annotations:
          summary: The inputs for profile {{ $labels.profile }} have changed in size by over a quarter. Has the model changed?

      # Vectors of length 1 never change in size, but each model has its own mean direction.
      - alert: QuantdModelChanged
        expr: avg by (profile) (quantd_profile_input_alignment) < 0.5
        for: 15m
        annotations:
          summary: The inputs for profile {{ $labels.profile }} point away from its sample. Has the model changed?

      - alert: QuantdProfilesDiffer
        expr: count by (profile) (count by (profile, digest) (quantd_profile_info)) > 1
        for: 15m
        annotations:
          summary: The replicas have different versions of profile {{ $labels.profile }}, and so give different codes.

      - alert: QuantdFileUnusable
        expr: max by (files) (quantd_reload_failing) == 1
        for: 5m
        annotations:
          summary: A replica cannot read its {{ $labels.files }}, and still uses the old ones. Its log says why.
