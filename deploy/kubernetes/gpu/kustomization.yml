# The same cluster, with workers on the nodes that have a GPU. It needs NVIDIA's device plugin,
# which sets no label to select them by: on other nodes, the pod stays Pending.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: DaemonSet
      metadata:
        name: tutti-worker
      spec:
        updateStrategy: # Pending pods count as unavailable, and would stall an update
          rollingUpdate: {maxUnavailable: 100%}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                env:
                  - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
                  # Daemons that share a GPU take turns at it.
                  - {name: TUTTI_DAEMONS, value: "1"}
                resources:
                  limits: {nvidia.com/gpu: 1}
