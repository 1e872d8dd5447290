# From the project's root: docker build --file infra/Dockerfile --tag REGISTRY/dran:TAG .
# It holds the dependencies, at the tested versions. Each job brings the code, so only they call for a rebuild.
# torch's wheels bring CUDA and NCCL; the host has the driver.
FROM python:3.14-slim-bookworm

# Ray's launcher needs ssh, rsync and ps; KubeRay's probes, wget; DVC, git; torch.compile, a compiler.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends g++ git openssh-client procps rsync wget \
 && rm -rf /var/lib/apt/lists/*

# The dependencies are named by a workspace's wheel, or by a checkout's pyproject.toml.
COPY . /tmp/project/
RUN cd /tmp/project \
 && if test -d vendor; then echo "$(ls ./vendor/dranmodel-*.whl)[pipeline,cloud]"; else python -c "import tomllib; \
project = tomllib.load(open('pyproject.toml', 'rb'))['project']; extras = project['optional-dependencies']; \
print(*project['dependencies'], *extras['pipeline'], *extras['cloud'], sep=chr(10))"; fi > needed.txt \
 && pip install --no-cache-dir --constraint constraints.txt --requirement needed.txt \
 && pip uninstall --yes dranmodel \
 && rm -rf /tmp/project

ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 RAY_USAGE_STATS_ENABLED=0 DVC_NO_ANALYTICS=1
