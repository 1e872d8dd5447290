# `python -m infra up aws`. The nodes have private addresses only, so run it from within the VPC or over a VPN.
cluster_name: dran
auth_mode: token
max_workers: 2
idle_timeout_minutes: 5

provider:
  type: aws
  region: ${AWS_REGION}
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
      InstanceType: m6i.xlarge
      ImageId: ${DRAN_AWS_AMI}  # Ubuntu with NVIDIA's driver, Docker and the container toolkit
      SubnetIds: ["${DRAN_AWS_SUBNET}"]
      # Without these two, Ray makes a group that opens SSH to the world, and a role with full EC2 and S3 access.
      SecurityGroupIds: ["${DRAN_AWS_SECURITY_GROUP}"]
      IamInstanceProfile: {Arn: "${DRAN_AWS_HEAD_PROFILE}"}
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}}
  gpu:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 48, GPU: 4}
    node_config:
      <<: *node
      InstanceType: g6e.12xlarge
      IamInstanceProfile: {Arn: "${DRAN_AWS_WORKER_PROFILE}"}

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
