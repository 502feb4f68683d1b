apiVersion: apps/v1
kind: Deployment
metadata:
  name: redraft-worker
spec:
  # No `replicas`: each apply would undo the autoscaler's choice.
  selector:
    matchLabels: {app: redraft-worker}
  template:
    metadata:
      labels: {app: redraft-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9000"}
    spec:
      terminationGracePeriodSeconds: 35 # REDRAFT_GRACE, 3 s to requeue jobs, and a margin.
      enableServiceLinks: false # They would add REDRAFT_* variables of their own.
      automountServiceAccountToken: false
      containers:
        - name: worker
          # It holds your redraft.toml and plugins/, so give each build a new tag.
          image: redraft:0.1.0
          args: [worker]
          envFrom:
            - secretRef: {name: redraft} # REDRAFT_PLUGINS and REDRAFT_APPS go here too.
          env:
            - {name: REDRAFT_GRACE, value: "25"}
            - {name: REDRAFT_CONCURRENCY, value: "200"}
          ports:
            - {name: health, containerPort: 9000}
          # It answers 200 through an outage of Redis or the model, which a restart would not fix.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: redraft-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: redraft-worker}
  minReplicas: 2
  maxReplicas: 10 # Past the provider's rate limit, more workers gain nothing.
  metrics:
    # Waiting plus running jobs, from alerts.yaml. On waiting jobs alone, a fleet that just
    # keeps up would be scaled down.
    - type: External
      external:
        metric: {name: "redraft:wanted_slots"}
        target: {type: AverageValue, averageValue: "160"} # 80% of REDRAFT_CONCURRENCY.
