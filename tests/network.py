"""Hosts on a private network that has no way out: an S3 server, and Ray nodes that share no folder."""

import json
import os
import secrets
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support import BIN, ROOT

HUB, HEAD = "10.77.0.1", "10.77.0.2"  # The S3 server and the tests' commands run on the hub.
BUCKET, ENDPOINT = "team", f"http://{HUB}:8333"
OWN_NETWORK = ["unshare", "--net", "--map-root-user"]
OWN_HOST = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
_NODE = """
set -e
read wired
ip link set lo up && ip address add "$ADDRESS/24" dev eth0 && ip link set eth0 up
for folder in /dev/shm "$@"; do mount -t tmpfs none "$folder"; done
cd /dev/shm && echo '{}' > ray_bootstrap_config.yaml
ray start --block --num-cpus=1 --object-store-memory=100000000 --node-ip-address="$ADDRESS" $ROLE
"""


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def _network_of(pid):
    return Path(f"/proc/{pid}/ns/net").readlink()


class Network(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.hosts = folder, 1
        self.keys = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16)}
        self.reader = {"AWS_ACCESS_KEY_ID": "reader", "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16)}
        self.keys["RAY_AUTH_TOKEN"] = secrets.token_hex(32)

    def open(self):
        self.hub = self.start("hub", [*OWN_NETWORK, "sh", "-c", "echo ready && exec sleep infinity"])
        until((self.folder / "hub.log").read_text)
        self.inside = ["nsenter", f"--target={self.hub.pid}", "--user", "--net", "--preserve-credentials"]
        self._ip("link set lo up", "link add hub type bridge", f"address add {HUB}/24 dev hub", "link set hub up")

    def start(self, name, command, **variables):
        environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | variables
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(command, cwd="/", env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def _ip(self, *commands):
        subprocess.run([*self.inside, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def start_s3(self):
        users = [
            {
                "name": name,
                "credentials": [{"accessKey": name, "secretKey": secret}],
                "actions": ["Read", "List", *more],
            }
            for (name, secret, *_), more in ((self.keys.values(), ["Admin", "Write"]), (self.reader.values(), []))
        ]
        (config := self.folder / "s3.json").write_text(json.dumps({"identities": users}))
        (data := self.folder / "s3").mkdir()
        options = {"dir": data, "ip": "127.0.0.1", "s3.ip.bind": HUB, "s3.config": config, "s3.port.iceberg": 0}
        options |= {"master.telemetry": "false", "master.peers": "none", "master.volumeSizeLimitMB": 100}
        options |= {"volume.max": 50, "volume.minFreeSpace": "100MiB"}
        # Its parts meet at sockets in /tmp that are named after their ports, and would join another test's server.
        first = 10000 + 4 * (self.hub.pid % 2000)
        options |= {f"{part}.port": first + n for n, part in enumerate(("master", "volume", "filer"))}
        options |= {"s3.port.grpc": first + 3, "s3.localSocket": f"/tmp/seaweedfs-s3-{first}.sock"}
        self.start("s3", [*self.inside, "weed", "server", "-s3", *(f"-{key}={own}" for key, own in options.items())])
        until(lambda: self.on_s3(f"s3.create_dir('{BUCKET}')").returncode == 0)

    def on_s3(self, code):
        """Python code that may use `s3`."""
        opening = f"fs.S3FileSystem(endpoint_override='{ENDPOINT}', region='us-east-1', allow_bucket_creation=True)"
        command = [*self.inside, BIN / "python", "-c", f"from pyarrow import fs; s3 = {opening}; {code}"]
        variables = os.environ | self.keys | {"AWS_EC2_METADATA_DISABLED": "true"}
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    def stored(self):
        listing = f"s3.get_file_info(fs.FileSelector('{BUCKET}', recursive=True))"
        return self.on_s3(f"print(*(own.path for own in {listing} if own.is_file))").stdout.split()

    def cut_off_s3(self, cut=True):
        """From the nodes, and not from the hub."""
        rule = f"rule {'add' if cut else 'delete'} priority 1 from {HUB} sport 8333"
        self._ip(*(f"{rule} to 10.77.0.{host} prohibit" for host in range(2, self.hosts + 1)))

    def cut_off_hub(self, cut=True):
        """The S3 server, from the tests' own commands."""
        self._ip(f"address {'delete' if cut else 'add'} {HUB}/24 dev hub")

    def start_node(self, hidden):
        """The first is the head. Killing the process kills the whole host."""
        self.hosts += 1
        address, link = f"10.77.0.{self.hosts}", f"node{self.hosts}"
        role = f"--head --dashboard-host={HEAD} --disable-usage-stats" if address == HEAD else f"--address={HEAD}:6379"
        variables = {"ADDRESS": address, "ROLE": role, "RAY_USAGE_STATS_REPORT_URL": "", "RAY_worker_niceness": "0"}
        variables |= dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), "/dev/shm") | self.keys
        command = [*self.inside, *OWN_HOST, "sh", "-c", _NODE, "-", hidden, ROOT / "stages", ROOT / "dranmodel"]
        node = self.start(link, command, **variables)
        until(lambda: _network_of(node.pid) not in (_network_of("self"), _network_of(self.hub.pid)))
        self._ip(f"link add {link} type veth peer name eth0 netns {node.pid}", f"link set {link} master hub up")
        node.stdin.write(b"\n")
        node.stdin.close()
        until(lambda: "Ray runtime started" in (self.folder / f"{link}.log").read_text())
        return node
