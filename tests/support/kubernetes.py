"""A real kube-apiserver and etcd on loopback. No controller or kubelet runs beside them."""

import secrets
import subprocess
from contextlib import ExitStack, contextmanager

import requests
import trustme

from tests.support.programs import KUBERNETES
from tests.support.waiting import eventually, free_port
from tocsin.local.programs import installed


class Cluster:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file = folder / "ca.pem"
        self.admin_token = secrets.token_hex()
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(self.ca_file)
        self._session.headers["Authorization"] = f"Bearer {self.admin_token}"

    def call(self, method, path, body=None):
        media_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": media_type}
        response = self._session.request(method, self.url + path, json=body, headers=headers)
        assert response.ok, response.text
        return response.json()

    def create(self, path, name, metadata=None, **body):
        return self.call("POST", path, {"metadata": {"name": name, **(metadata or {})}, **body})

    def define(self, group, version, kind):
        """A stand-in definition of someone else's resource, which accepts any fields."""
        plural = f"{kind.lower()}s"
        anything = {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        }
        self.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            f"{plural}.{group}",
            {"annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
            spec={
                "group": group,
                "scope": "Namespaced",
                "names": {"plural": plural, "kind": kind},
                "versions": [
                    {"name": version, "served": True, "storage": True, "schema": anything}
                ],
            },
        )
        eventually(lambda: self.answers(f"/apis/{group}/{version}/{plural}"))

    def set_status(self, path, **status):
        self.call("PATCH", f"{path}/status", {"status": status})

    def answers(self, path):
        try:
            return self._session.get(self.url + path, timeout=5).ok
        except requests.RequestException:
            return False


@contextmanager
def running_cluster(folder):
    programs, cluster = installed(*KUBERNETES), Cluster(folder)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(cluster.ca_file)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "server.pem")
    certificate.private_key_pem.write_to_path(folder / "server.key")
    (folder / "tokens.csv").write_text(f"{cluster.admin_token},admin,admin,system:masters\n")
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": clients,
        "advertise-client-urls": clients,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    api_server = {
        "etcd-servers": clients,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": cluster.port,
        "endpoint-reconciler-type": "none",
        "tls-cert-file": folder / "server.pem",
        "tls-private-key-file": folder / "server.key",
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": cluster.url,
        "service-account-key-file": folder / "server.pem",
        "service-account-signing-key-file": folder / "server.key",
        "service-cluster-ip-range": "192.0.2.0/24",
    }
    with ExitStack() as stack:
        log = stack.enter_context((folder / "cluster.log").open("w"))
        for name, options in (("etcd", etcd), ("kube-apiserver", api_server)):
            flags = [f"--{flag}={value}" for flag, value in options.items()]
            process = subprocess.Popen([programs / name, *flags], stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)
        eventually(
            lambda: cluster.answers("/readyz") and cluster.answers("/api/v1/namespaces/default")
        )
        yield cluster
