# `python -m infra up gcp`. The nodes have private addresses only, so run it from within the network or over a VPN.
# Use a project of its own: Ray adds a service account with broad rights to it, even though the nodes use yours.
cluster_name: dran
auth_mode: token
max_workers: 2
idle_timeout_minutes: 5

provider:
  type: gcp
  project_id: ${DRAN_GCP_PROJECT}
  region: ${DRAN_GCP_REGION}
  availability_zone: ${DRAN_GCP_ZONE}
  use_internal_ips: true
  cache_stopped_nodes: false  # A stopped node's disk would keep the shards, and keep costing.

auth:
  ssh_user: ubuntu

docker:
  image: ${DRAN_IMAGE}
  container_name: dran
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It trains nothing.
    node_config: &node
      machineType: n2-standard-4
      networkInterfaces:
        - subnetwork: ${DRAN_GCP_SUBNETWORK}  # Its full path. With no accessConfigs there is no public address.
      serviceAccounts:
        - {email: "${DRAN_GCP_HEAD_ACCOUNT}", scopes: ["https://www.googleapis.com/auth/cloud-platform"]}
      disks:
        - boot: true
          autoDelete: true
          type: PERSISTENT
          # An image with NVIDIA's driver, Docker and the container toolkit
          initializeParams: {diskSizeGb: 200, sourceImage: "${DRAN_GCP_IMAGE}"}
  gpu:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 48, GPU: 4}
    node_config:
      <<: *node
      machineType: a2-highgpu-4g
      scheduling: [{onHostMaintenance: TERMINATE}]
      serviceAccounts:
        - {email: "${DRAN_GCP_WORKER_ACCOUNT}", scopes: ["https://www.googleapis.com/auth/cloud-platform"]}

# Spelt out, because Ray's defaults install a nightly Ray and open the dashboard to the network.
initialization_commands: []  # On the host. Log in to a private registry here.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_REPORT_URL= ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
