"""A real Kubernetes cluster of one node, which changes nothing on the machine.

kubelet sets the kernel's parameters as it sees fit. So the whole node has its own user, network, mount, PID,
UTS and IPC namespaces, in which those are read-only, and it ends with the first process of these. The host
has no route to it: connections are relayed, by `reach` and `offer`.

It has no kube-proxy and no DNS. Of all Services only the API server's answers, and Pods go by address.

`python -m tests.support.kubernetes` keeps one running, for trying things by hand.
"""

import atexit
import ctypes
import json
import os
import secrets
import shlex
import signal
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import trustme

from roost.backends.storage import remove
from tests.support import engines
from tests.support.engines import BUSYBOX, CACHE, DEBIAN
from tests.support.needs import need, need_root
from tests.support.waiting import wait_for

NAME = "node"
ADDRESS = "10.88.0.1"
"""The node's, as Pods see it."""

_PATH = f"{CACHE}/kubernetes/bin:{engines.PATH}"
_API_SERVICE = "10.96.0.1"
_PAUSE = "localhost/pause:test"
_CGROUPS = Path("/sys/fs/cgroup")
_CAPS = {"memory/{}/memory.limit_in_bytes": 8 * 2**30, "pids/{}/pids.max": 8192}
"""For all Pods together."""
_NAMESPACES = ("user", "net", "mnt", "pid", "uts", "ipc")
_READ_ONLY = ("/proc/sys/kernel", "/proc/sys/vm", "/proc/sys/fs", "/sys")
_PRIVATE = ("/run", "/var/lib", "/var/log", "/opt")
_CLONE_NEWNET = 0x40000000

_CONTAIN = f"""set -e
for path in {" ".join(_READ_ONLY)}
do mountpoint -q $path || mount --bind $path $path; mount -o remount,bind,ro $path; done
for path in {" ".join(_PRIVATE)}; do mount -t tmpfs -o mode=755 tmpfs $path; done
mount --make-rshared /
hostname {NAME}
ip link set lo up; ip address add {_API_SERVICE}/32 dev lo
ip link add cni0 address 02:00:00:00:00:01 type bridge; ip address add {ADDRESS}/16 dev cni0
ip link set cni0 up
touch contained; set +e
"""


class Node:
    """A context manager. It has the images DEBIAN and BUSYBOX, and `kubeconfig` is its admin's."""

    @classmethod
    @cache
    def shared(cls):
        """That of this process, started when first asked for."""
        node = cls().__enter__()
        atexit.register(node.__exit__)
        return node

    def __enter__(self):
        need_root()
        need((CACHE / "kubernetes/installed").exists(), "Kubernetes in .cache")
        need((_CGROUPS / "memory").is_dir(), "cgroups v1")
        with ExitStack() as self._stack:
            self.folder = Path(tempfile.mkdtemp(prefix="roost-node-"))
            self._stack.callback(remove, self.folder)
            self._make_cgroups()
            self._contain()
            self._check_containment()
            self._make_keys()
            self._start_control_plane()
            self._start_runtime()
            self._start_kubelet()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def kubectl(self, *arguments, **options):
        """The output of a command that must succeed."""
        return self._run("kubectl", *arguments, **options)

    def helm(self, *arguments, **options):
        return self._run("helm", *arguments, **options)

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "-f", "-", input=json.dumps(listed).encode())

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def namespace(self, *, level="restricted", policies=True):
        """A new one, at this Pod Security level. Without `policies`, its NetworkPolicies are ignored."""
        name = f"test-{secrets.token_hex(4)}"
        labels = {"pod-security.kubernetes.io/enforce": level, "policies": "on" if policies else "off"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        self._wait(lambda: self.get("-n", name, "serviceaccounts")["items"], "its default account")
        return name

    def account(self, namespace, rules):
        """The kubeconfig of a new service account, named as the file is, with a Role of these `rules`."""
        name, rbac = f"account-{secrets.token_hex(4)}", "rbac.authorization.k8s.io"
        metadata = {"metadata": {"name": name, "namespace": namespace}}
        binding = {
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", **metadata["metadata"]}],
        }
        self.apply(
            {"apiVersion": "v1", "kind": "ServiceAccount", **metadata},
            {"apiVersion": f"{rbac}/v1", "kind": "Role", **metadata, "rules": rules},
            {"apiVersion": f"{rbac}/v1", "kind": "RoleBinding", **metadata, **binding},
        )
        token = self.kubectl("-n", namespace, "create", "token", name, "--duration=24h").strip()
        return self._write_kubeconfig(name, self.url, token)

    def replica(self, pod, name):
        """Make another Pod like this one, with its labels."""
        metadata = {"name": name} | {key: pod["metadata"][key] for key in ("namespace", "labels")}
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]})

    def add_image(self, name, tar, **config):
        """From a root file system. `config` is the image's own, such as `Env` and `Entrypoint`."""
        self.import_archive(engines.image_archive(name, tar, **config))

    def import_archive(self, archive):
        """The bytes of an OCI archive, or of one from `docker save`."""
        self._ctr("images", "import", "-", input=archive)

    def reach(self, address, port):
        """A port of the host's loopback that leads to this one of a Pod, or of the node."""
        return self._relay(socket.socket(), "127.0.0.1", self._socket, (address, port))

    def offer(self, port):
        """A port at ADDRESS that leads Pods to this one of the host's loopback."""
        return self._relay(self._socket(), ADDRESS, socket.socket, ("127.0.0.1", port))

    def pids(self, pod):
        """The host's ids of the processes in a Pod, by container."""
        uid = pod["metadata"]["uid"]
        found = {}
        for status in pod["status"].get("containerStatuses", []):
            container = status.get("containerID", "none").rpartition("/")[2]
            for file in (_CGROUPS / "pids" / self.folder.name).glob(f"**/pod{uid}/{container}/cgroup.procs"):
                with suppress(OSError):
                    found[status["name"]] = [int(pid) for pid in file.read_text().split()]
        return found

    def volume(self, pod, name):
        """Where the host has one of a Pod's `emptyDir`s."""
        return (
            self.folder / "kubelet/pods" / pod["metadata"]["uid"] / "volumes/kubernetes.io~empty-dir" / name
        )

    def logs(self):
        return "\n".join(f"{log.name}:\n{log.read_text()[-2000:]}" for log in self.folder.glob("*.log"))

    def _make_cgroups(self):
        name = self.folder.name
        for controller in _CGROUPS.iterdir():
            if not controller.is_symlink():
                (controller / name).mkdir()
                self._stack.callback(_remove_cgroup, controller / name)
        for file in ("cpuset.cpus", "cpuset.mems"):
            (_CGROUPS / "cpuset" / name / file).write_text((_CGROUPS / "cpuset" / file).read_text())
        for file, cap in _CAPS.items():
            (_CGROUPS / file.format(name)).write_text(str(cap))

    def _contain(self):
        """The first process is a shell that takes its commands from us, and so ends if we are killed."""
        inner = "read -r _; exec unshare --net --mount --uts --ipc --pid --kill-child --mount-proc bash"
        with (self.folder / "init.log").open("wb") as log:
            self._init = self._stack.enter_context(
                subprocess.Popen(
                    ["unshare", "--user", "sh", "-c", inner],
                    cwd=self.folder,
                    env={"PATH": _PATH, "HOME": str(self.folder)},
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    text=True,
                )
            )
        outer = Path(f"/proc/{self._init.pid}")
        self._wait(lambda: not (outer / "ns/user").samefile("/proc/self/ns/user"), "the user namespace")
        for file in ("uid_map", "gid_map"):
            (outer / file).write_text("0 0 65536")
        self._tell(f"\n{_CONTAIN}")
        self._wait((self.folder / "contained").exists, "the node's namespaces")
        self._proc = Path("/proc", (outer / f"task/{self._init.pid}/children").read_text().strip())

    def _check_containment(self):
        for kind in _NAMESPACES:
            assert not (self._proc / "ns" / kind).samefile(f"/proc/self/ns/{kind}"), kind
        for path in _READ_ONLY:
            assert os.statvfs(f"{self._proc}/root{path}").f_flag & os.ST_RDONLY, path
        for path in _PRIVATE:
            assert not os.path.samefile(f"{self._proc}/root{path}", path), path

    def _make_keys(self):
        authority = trustme.CA()
        served = authority.issue_cert("127.0.0.1", ADDRESS, _API_SERVICE, common_name="api")
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        served.cert_chain_pems[0].write_to_path(self.folder / "cert.pem")
        served.private_key_pem.write_to_path(self.folder / "key.pem")
        self._token = secrets.token_hex(16)
        (self.folder / "tokens").write_text(f"{self._token},admin,admin,system:masters\n")
        self.url = f"https://127.0.0.1:{self.reach(ADDRESS, 443)}"
        self.kubeconfig = self._write_kubeconfig("kubeconfig", self.url, self._token)
        self._write_kubeconfig("inside", f"https://{ADDRESS}", self._token)

    def _write_kubeconfig(self, name, url, token):
        cluster = {"server": url, "certificate-authority": f"{self.folder}/ca.pem"}
        return self._write(
            name,
            apiVersion="v1",
            kind="Config",
            clusters=[{"name": NAME, "cluster": cluster}],
            users=[{"name": NAME, "user": {"token": token}}],
            contexts=[{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
            **{"current-context": NAME},
        )

    def _start_control_plane(self):
        self._start("etcd --data-dir etcd --unsafe-no-fsync --log-level warn")
        self._start(
            f"kube-apiserver --etcd-servers http://127.0.0.1:2379 --watch-cache=false --secure-port 443 "
            f"--advertise-address {ADDRESS} --service-cluster-ip-range 10.96.0.0/16 "
            "--tls-cert-file cert.pem --tls-private-key-file key.pem --token-auth-file tokens "
            "--authorization-mode RBAC --service-account-issuer https://kubernetes.default.svc "
            "--service-account-key-file key.pem --service-account-signing-key-file key.pem "
            "--kubelet-client-certificate cert.pem --kubelet-client-key key.pem "
            "--kubelet-preferred-address-types InternalIP"
        )
        self._wait(lambda: self._succeeds(self.kubectl, "get", "--raw", "/readyz"), "the API server")
        alone = "--kubeconfig inside --leader-elect=false --secure-port 0"
        self._start(f"kube-scheduler {alone}")
        self._start(
            f"kube-controller-manager {alone} --root-ca-file ca.pem "
            "--service-account-private-key-file key.pem --flex-volume-plugin-dir /run/volume-plugins"
        )

    def _start_runtime(self):
        for name in ("plugins", "networks"):
            (self.folder / name).mkdir()
        for name in ("bridge", "host-local", "loopback"):
            (self.folder / "plugins" / name).symlink_to(CACHE / "cni/usr/lib/cni" / name)
        (self.folder / "plugins/policies").symlink_to(Path(__file__).with_name("kubernetes_policies.py"))
        addresses = {"type": "host-local", "subnet": "10.88.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}
        plugins = [
            {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": addresses},
            {"type": "policies", "api": f"https://{ADDRESS}", "ca": f"{self.folder}/ca.pem"}
            | {"token": self._token},
        ]
        self._write("networks/pods.conflist", cniVersion="1.0.0", name="pods", plugins=plugins)
        # Looking for some of these file systems would load their modules.
        unwanted = [f"io.containerd.snapshotter.v1.{name}" for name in ("aufs", "btrfs", "devmapper", "zfs")]
        (self.folder / "containerd.toml").write_text(f"""version = 2
root = "{self.folder}/containerd"
disabled_plugins = {json.dumps([*unwanted, "io.containerd.internal.v1.opt"])}
[grpc]
address = "{self.folder}/socket"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{_PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "{self.folder}/plugins", conf_dir = "{self.folder}/networks" }}
""")
        self._start("containerd --config containerd.toml")
        self._wait(lambda: (self.folder / "socket").exists(), "containerd")
        self.add_image(_PAUSE, engines.busybox(), Entrypoint=["/bin/sleep", "2147483647"])
        self.add_image(BUSYBOX, engines.busybox())
        self.add_image(DEBIAN, (CACHE / "images/debian.tar").read_bytes())

    def _start_kubelet(self):
        self._write(
            "kubelet.json",
            apiVersion="kubelet.config.k8s.io/v1beta1",
            kind="KubeletConfiguration",
            featureGates={"KubeletInUserNamespace": True},
            containerRuntimeEndpoint=f"unix://{self.folder}/socket",
            authentication={"x509": {"clientCAFile": "ca.pem"}, "webhook": {"enabled": False}},
            authorization={"mode": "AlwaysAllow"},
            cgroupDriver="cgroupfs",
            cgroupRoot=f"/{self.folder.name}",
            failCgroupV1=False,
            failSwapOn=False,
            enforceNodeAllocatable=[],
            evictionHard={"memory.available": "0%"},
            imageGCHighThresholdPercent=100,
            oomScoreAdj=0,
            maxOpenFiles=20000,
            makeIPTablesUtilChains=False,
            resolvConf="",
            volumePluginDir="/run/volume-plugins",
        )
        self._start(
            f"kubelet --config kubelet.json --kubeconfig inside --root-dir {self.folder}/kubelet "
            f"--node-ip {ADDRESS}"
        )
        self._wait(lambda: [each for each in self.get("nodes")["items"] if _takes_pods(each)], "the node")

    def _write(self, file, /, **document):
        (self.folder / file).write_text(json.dumps(document))
        (self.folder / file).chmod(0o600)
        return self.folder / file

    def _tell(self, script):
        print(script, file=self._init.stdin, flush=True)

    def _start(self, command):
        program = command.split()[0]
        self._tell(f"({command}; touch {program}.ended) </dev/null >{program}.log 2>&1 &")

    def _wait(self, condition, what):
        def holds():
            assert self._init.poll() is None, self.logs()
            assert not list(self.folder.glob("*.ended")), self.logs()
            return condition()

        wait_for(holds, what, timeout=120)

    def _run(self, *command, **options):
        env = {"PATH": _PATH, "HOME": str(self.folder), "KUBECONFIG": str(self.kubeconfig)}
        done = subprocess.run(command, env=env, capture_output=True, timeout=600, check=False, **options)
        assert done.returncode == 0, f"{shlex.join(map(str, command))}: {done.stderr.decode()}"
        return done.stdout.decode()

    def _ctr(self, *arguments, **options):
        return self._run("ctr", "-a", self.folder / "socket", "-n", "k8s.io", *arguments, **options)

    @staticmethod
    def _succeeds(run, *arguments):
        with suppress(AssertionError):
            return run(*arguments)

    def _socket(self):
        """One of the node's network. A socket stays in the namespace of the thread that made it."""

        def make():
            with (self._proc / "ns/net").open() as network:
                assert ctypes.CDLL(None).setns(network.fileno(), _CLONE_NEWNET) == 0
            return socket.socket()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(make).result()

    def _relay(self, listener, at, new_socket, target):
        def carry(client):
            with client, suppress(OSError), new_socket() as server:
                server.connect(target)
                back = _in_thread(_pump, server, client)
                _pump(client, server)
                back.join()

        def accept():
            with listener, suppress(OSError):
                while True:
                    _in_thread(carry, listener.accept()[0])

        listener.bind((at, 0))
        listener.listen(128)
        self._stack.callback(listener.shutdown, socket.SHUT_RDWR)
        _in_thread(accept)
        return listener.getsockname()[1]


def _in_thread(work, *arguments):
    (thread := threading.Thread(target=work, args=arguments, daemon=True)).start()
    return thread


def _pump(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**18):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _takes_pods(node):
    conditions = {each["type"]: each["status"] for each in node["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and not node["spec"].get("taints")


def _remove_cgroup(top):
    def is_gone():
        for folder, _, _ in os.walk(top, topdown=False):
            with suppress(OSError):
                os.rmdir(folder)
        return not top.exists()

    wait_for(is_gone, f"{top} to empty")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Node() as node:
        print(f"export KUBECONFIG={node.kubeconfig} PATH={CACHE}/kubernetes/bin:$PATH", flush=True)
        signal.pause()
