# Scrapes every pod of kubernetes.yaml, with a token that opens nothing else. Merge it into the
# configuration of a Prometheus in the cluster, and mount the key `metrics` of the Secret
# quantd-tokens as the file below.
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: quantd
    authorization:
      credentials_file: /etc/prometheus/quantd/metrics
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - {role: pod, label: app.kubernetes.io/name=quantd}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: http, action: keep}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
