# The same cluster, with workers on the nodes that have a GPU. It needs NVIDIA's device plugin.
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
        template:
          spec:
            nodeSelector: {nvidia.com/gpu.present: "true"}
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                env:
                  - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
                  # Only ranks on one daemon copy from GPU to GPU.
                  - {name: TUTTI_DAEMONS, value: "1"}
                resources:
                  limits: {nvidia.com/gpu: 1}
