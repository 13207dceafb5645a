# Four ranks of a program, on the workers of base/. Start it with kubectl create -f, after:
#   kubectl create configmap tutti-program --from-file=Main.java=YourProgram.java
apiVersion: batch/v1
kind: Job
metadata:
  generateName: tutti-job-
spec:
  completionMode: Indexed # a pod's index is its rank
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 10 # a failed pod alone is replaced, and the others take it in by restore()
  maxFailedIndexes: 0 # a rank that has used those up ends the job
  podReplacementPolicy: Failed # not while the old pod is still stopping
  template:
    spec:
      restartPolicy: Never
      affinity: # away from a worker, a rank's data would cross the network twice
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: tutti-worker}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set variables that begin with TUTTI_
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rank
          image: tutti:0.1.0
          command:
            - bash
            - -ec
            - | # Java runs a source file only from the folder of its package.
              folder=/tmp/program/$(grep -Pom1 '^\s*package\s+\K[\w.]+' /program/Main.java | tr . /)
              install -D /program/Main.java "$folder/Main.java"
              exec java -cp "$(tutti classpath)" "$folder/Main.java"
          env:
            - name: TUTTI_TOKEN
              valueFrom: {secretKeyRef: {name: tutti, key: token}}
            - {name: TUTTI_COORDINATOR, value: "tutti-coordinator:29400"}
            - {name: WORLD_SIZE, value: "4"} # as completions
            - name: TUTTI_REPLACEMENT
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-index-failure-count']"}}
            - name: TUTTI_JOB
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: program, mountPath: /program}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: program
          configMap: {name: tutti-program}
        - name: shared-memory
          hostPath: {path: /dev/shm, type: Directory}
