apiVersion: apps/v1
kind: Deployment
metadata:
  name: redraft-web
spec:
  replicas: 2
  selector:
    matchLabels: {app: redraft-web}
  template:
    metadata:
      labels: {app: redraft-web}
    spec:
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false # They would add REDRAFT_* variables of their own.
      automountServiceAccountToken: false
      containers:
        - name: web
          image: redraft:0.1.0
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          envFrom:
            - secretRef: {name: redraft}
          env:
            - {name: OPENAI_API_KEY, value: ""} # Only workers need it.
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 30
          # Without Redis it takes no traffic, but it is not restarted.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # Requests arrive until the Service has dropped the pod.
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: redraft-web
spec:
  selector: {app: redraft-web}
  ports:
    - {name: http, port: 80, targetPort: http}
