# Set the image to where you pushed it, and then:
#
#   kubectl create secret generic quantd-tokens \
#     --from-literal=clients="$(openssl rand -hex 32)" --from-literal=metrics="$(openssl rand -hex 32)"
#   kubectl create configmap quantd-profiles --from-file=FOLDER   # if you have profiles
#   kubectl apply -f deploy/kubernetes.yaml
#
# Changes to those two need no restart. prometheus.yaml scrapes the pods with the second token.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quantd
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: quantd
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: *labels
    spec:
      # 5 s for the endpoints to drop the pod, 25 s of --drain-timeout, and 5 s to spare.
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: quantd
          image: quantd:0.4.0
          args: ["--drain-delay", "5"]
          ports:
            - {name: http, containerPort: 8080}
          # --threads and --max-memory follow these limits.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 3
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # Whole folders, because the kubelet never updates a file that is mounted by subPath.
          volumeMounts:
            - {name: tokens, mountPath: /etc/quantd/tokens, readOnly: true}
            - {name: profiles, mountPath: /etc/quantd/profiles, readOnly: true}
          env:
            - {name: QUANTD_PROFILES, value: /etc/quantd/profiles}
            - {name: QUANTD_TOKEN_FILE, value: /etc/quantd/tokens/clients}
            - {name: QUANTD_METRICS_TOKEN_FILE, value: /etc/quantd/tokens/metrics}
      volumes:
        - name: tokens
          secret: {secretName: quantd-tokens}
        - name: profiles
          configMap: {name: quantd-profiles, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: quantd
spec:
  selector:
    app.kubernetes.io/name: quantd
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: quantd
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: quantd}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quantd
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: quantd
