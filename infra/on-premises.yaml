# `python -m infra up on-premises`, for machines with SSH, Docker and NVIDIA's container toolkit.
# Ray sets no firewall and encrypts nothing, so keep them on a private network.
cluster_name: dran
auth_mode: token

provider:
  type: local
  head_ip: ${DRAN_HEAD_IP}
  worker_ips: ["${DRAN_WORKER_IP}"]  # List every other machine here.

auth:
  ssh_user: ${DRAN_SSH_USER}
  ssh_private_key: ${DRAN_SSH_KEY}  # It is copied to the head, which starts the workers. Make one for this alone.

docker:
  image: ${DRAN_IMAGE}
  container_name: dran
  run_options:
    - --ulimit nofile=65536:65536
    - --volume dran-cache:/root/.cache/dran
    # A shared folder that root may write, as cluster.storage. For S3, give the keys instead: --env-file /etc/dran/storage.env
    - --mount type=bind,source=${DRAN_CLUSTER_STORAGE},target=${DRAN_CLUSTER_STORAGE}

# Spelt out, because Ray's defaults install a nightly Ray and open the dashboard to the network.
initialization_commands: []  # On the host. Log in to a private registry here.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands:  # The second autoscaler counts the head as a worker, and leaves a machine out.
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_REPORT_URL= ray start --head --port=6379 --dashboard-host=127.0.0.1
    --node-ip-address=${DRAN_HEAD_IP} --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
