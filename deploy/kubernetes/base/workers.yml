# Worker daemons on each node. Ranks in the node's other pods map their tensors through /dev/shm.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tutti-worker
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tutti-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tutti-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set variables that begin with TUTTI_
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 310
      containers:
        - name: worker
          image: tutti:0.1.0
          args:
            - workers
            - --coordinator=tutti-coordinator:29400
            - --listen=0.0.0.0:29410
            - --data=0.0.0.0:29411
            - --metrics=0.0.0.0:29412
            - --memory-limit=4GiB
            - --drain-timeout=300s
            - --log-format=json
          env:
            - name: TUTTI_TOKEN
              valueFrom: {secretKeyRef: {name: tutti, key: token}}
            - name: TUTTI_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports: # the first daemon's; each other's are ten higher than the last
            - {name: grpc, containerPort: 29410}
            - {name: data, containerPort: 29411}
            - {name: metrics, containerPort: 29412}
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
          # Tensors count as the pod's memory. There is no CPU limit: throttling one rank stalls all.
          resources:
            requests: {cpu: "1", memory: 7Gi}
            limits: {memory: 7Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: shared-memory
          hostPath: {path: /dev/shm, type: Directory}
