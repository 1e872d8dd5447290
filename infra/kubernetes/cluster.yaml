# `python -m infra up kubernetes`. Written for KubeRay 1.7.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: dran
spec:
  rayVersion: ${RAY_VERSION}
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {idleTimeoutSeconds: 300}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}  # It trains nothing.
    template:
      metadata: &labelled
        labels: {app.kubernetes.io/part-of: dran}  # For network-policy.yaml
      spec:
        volumes:
          # For job.yaml: id_ed25519 and known_hosts, to clone and push the repository
          - {name: git, secret: {secretName: dran-git, optional: true, defaultMode: 256}}
        containers:
          - &container
            name: ray
            image: ${DRAN_IMAGE}
            env:
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              - {name: RAY_USAGE_STATS_REPORT_URL, value: ""}
            envFrom:
              - secretRef: {name: dran-storage, optional: true}  # The storage's keys, unless the pods have a role
            securityContext: {allowPrivilegeEscalation: false}
            resources:
              limits: {cpu: "4", memory: 16Gi}
            volumeMounts: [{name: git, mountPath: /root/.ssh}]
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 2
      rayStartParams: {}
      template:
        metadata: *labelled
        spec:
          # For spot instances, add your spot pool's nodeSelector and toleration.
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - <<: *container
              volumeMounts: []
              resources:
                limits: {cpu: "32", memory: 128Gi, nvidia.com/gpu: "4"}
