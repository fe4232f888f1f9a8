"""Creates the trial's Secret, unless it exists. A hook runs it in the cluster."""

import os
import secrets
import sys
from http import HTTPStatus
from pathlib import Path

import requests

account_folder, secret_name, postgres_host, valkey_host = sys.argv[1:]
account = Path(account_folder)
password = secrets.token_hex(16)
secret = {
    "metadata": {"name": secret_name},
    "stringData": {
        "POSTGRES_PASSWORD": password,
        "TOCSIN_MASTER_KEY": secrets.token_hex(32),
        "TOCSIN_DATABASE_URL": f"postgresql://tocsin:{password}@{postgres_host}/tocsin",
        "TOCSIN_REDIS_URL": f"redis://{valkey_host}",
    },
}
host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
response = requests.post(
    f"https://{server}/api/v1/namespaces/{(account / 'namespace').read_text()}/secrets",
    json=secret,
    headers={"Authorization": f"Bearer {(account / 'token').read_text()}"},
    verify=str(account / "ca.crt"),
    timeout=30,
)
# An upgrade must keep the existing database password and master key.
if response.status_code not in (HTTPStatus.CREATED, HTTPStatus.CONFLICT):
    sys.exit(f"Cannot create the Secret {secret_name}: {response.text}")
