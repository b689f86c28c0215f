# Converts one model, on a volume that holds its folder. Set the image, the claim and the arguments, and then:
#
#   kubectl create -f deploy/convert-job.yaml
#   kubectl logs --follow --selector app.kubernetes.io/name=quantd-convert
#
# For many models, create one Job for each. The new folder appears whole or not at all.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: quantd-convert-
spec:
  # A pod that is evicted starts again, and removes what the last one left. A refusal would only repeat.
  backoffLimit: 3
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {operator: In, values: [1, 2]}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quantd-convert
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: convert
          image: quantd:0.4.0
          args: [convert, /models/Llama-3.1-70B, /models/Llama-3.1-70B-W4A16, --scheme, W4A16]
          # quantd takes under 64 MiB. The rest is for the pages that wait to be written.
          resources:
            requests: {cpu: "4", memory: 1Gi}
            limits: {cpu: "4", memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models}
