apiVersion: v1
kind: Service
metadata:
  name: tutti-coordinator
spec:
  selector: {app.kubernetes.io/name: tutti-coordinator}
  ports:
    # A mesh would take it for HTTP/2 by its name, but its connections begin with a proof of the secret.
    - {name: grpc, port: 29400, appProtocol: tcp}
    - {name: metrics, port: 29401}
---
# One replica, whose state outlives its pod. Groups that exist keep running while it restarts.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tutti-coordinator
spec:
  serviceName: tutti-coordinator
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tutti-coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tutti-coordinator}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set variables that begin with TUTTI_
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: tutti:0.1.0
          args:
            - coordinator
            - --listen=0.0.0.0:29400
            - --metrics=0.0.0.0:29401
            - --state=file:/var/lib/tutti/state
            - --log-format=json
          env:
            - name: TUTTI_TOKEN
              valueFrom: {secretKeyRef: {name: tutti, key: token}}
            - name: TUTTI_METRICS_TOKEN
              valueFrom: {secretKeyRef: {name: tutti, key: metrics-token}}
          ports:
            - {name: grpc, containerPort: 29400}
            - {name: metrics, containerPort: 29401}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 4
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/tutti}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
