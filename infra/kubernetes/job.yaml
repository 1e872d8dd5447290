# A cluster that runs one commit's pipeline unattended, pushes it as a DVC experiment, and goes.
# `python -m infra render kubernetes-job` adds cluster.yaml's spec as rayClusterSpec; apply what that writes.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: dran-job
spec:
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  submissionMode: HTTPMode
  # It makes sure that it can push before it trains.
  entrypoint: >-
    git clone ${DRAN_REPOSITORY} /tmp/workspace && cd /tmp/workspace && git checkout ${DRAN_REVISION}
    && (test -d dranmodel || python -m zipfile -e vendor/dranmodel-*.whl .)
    && git config user.name dran && git config user.email dran@localhost
    && git push --dry-run origin HEAD:refs/exps/dran-check && dvc config core.remote
    && dvc exp run --pull && dvc exp push origin
  runtimeEnvYAML: |
    env_vars:
      DRAN_CLUSTER_ADDRESS: http://127.0.0.1:8265
      DRAN_CLUSTER_STORAGE: ${DRAN_CLUSTER_STORAGE}
      DRAN_CLUSTER_DEVICE: cuda
      DRAN_CLUSTER_WAIT: "1800"
