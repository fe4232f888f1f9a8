"""Signs in to a cluster, and makes requests about one of its namespaces."""

import json
import os
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

import yaml
from kubernetes.client import ApiClient, ApiException, Configuration
from kubernetes.config import ConfigException, load_incluster_config, load_kube_config
from urllib3.exceptions import HTTPError

from app.base.fields import JsonObject
from app.domain.jobs.kinds.kubernetes import KubernetesOperation

PAGE_SIZE = 500

_CORE_TYPES = ("pod", "event")
_REFUSALS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "The cluster did not accept the job worker's credentials",
    HTTPStatus.FORBIDDEN: "Forbidden",
}


class Failed(Exception):
    """The message is the job's error."""


class Namespace:
    """A `target` is a type, a type/name, or a type/name/subresource."""

    def __init__(self, client: ApiClient, name: str) -> None:
        self._client = client
        self.name = name

    def get(self, target: str) -> JsonObject:
        found: JsonObject = json.loads(self.request("GET", target))
        return found

    def list(self, object_type: str, **query: str) -> Iterator[JsonObject]:
        query["limit"] = str(PAGE_SIZE)
        while True:
            page = json.loads(self.request("GET", object_type, query=query))
            yield from page["items"] or []
            if not (cursor := page["metadata"].get("continue")):
                return
            query["continue"] = cursor

    def request(
        self,
        method: str,
        target: str,
        *,
        query: dict[str, str] | None = None,
        patch: JsonObject | None = None,
    ) -> bytes:
        object_type, slash, rest = target.partition("/")
        group = "api/v1" if object_type in _CORE_TYPES else "apis/apps/v1"
        request = self._client.param_serialize(
            method,
            f"/{group}/namespaces/{self.name}/{object_type}s{slash}{rest}",
            query_params=list((query or {}).items()),
            header_params={"Content-Type": "application/merge-patch+json"} if patch else {},
            body=patch,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._client.call_api(*request)
            body: bytes = response.read()
        except (HTTPError, ApiException) as error:
            server = self._client.configuration.host
            cause = error.reason if isinstance(error, ApiException) else error.__cause__ or error
            raise Failed(f"No answer from the cluster at {server}: {cause}") from None
        if response.status == HTTPStatus.NOT_FOUND:
            named = "/".join(target.split("/")[:2])
            raise Failed(f"Not found: there is no {named} in namespace {self.name}.")
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            refusal = _REFUSALS.get(response.status, f"The cluster answered HTTP {response.status}")
            raise Failed(f"{refusal}: {_message_in(body)}")
        return body


def open_namespace(operation: KubernetesOperation) -> Namespace:
    # A change is sent once, even if its answer is lost.
    configuration = Configuration(retries=False)
    kubeconfig = operation.kubeconfig or os.environ.get("KUBECONFIG")
    if "KUBERNETES_SERVICE_HOST" in os.environ and not (kubeconfig or operation.context):
        _load_service_account(configuration)
    else:
        _load_kubeconfig(configuration, kubeconfig or "~/.kube/config", operation.context)
    return Namespace(ApiClient(configuration), operation.namespace)


def _load_service_account(configuration: Configuration) -> None:
    try:
        load_incluster_config(configuration)
    except ConfigException:
        raise Failed(
            "The job worker's pod has no service account token. Set"
            " workers.jobs.serviceAccount in the chart, or give the job a kubeconfig."
        ) from None


def _load_kubeconfig(configuration: Configuration, paths: str, context: str | None) -> None:
    if not any(Path(one).expanduser().is_file() for one in paths.split(os.pathsep)):
        raise Failed(f"The kubeconfig {paths} does not exist on the job worker.")
    try:
        load_kube_config(paths, context, configuration, persist_config=False)
    except yaml.YAMLError:
        # The parser's message quotes the file, which holds credentials.
        raise Failed(f"The kubeconfig {paths} is not valid YAML.") from None
    except (ConfigException, OSError) as error:
        raise Failed(f"Cannot use the kubeconfig {paths}: {error}") from None


def _message_in(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace")[:500]
