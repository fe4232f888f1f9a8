"""The API client, and what each failure means as an exit code."""

import json
import os
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
import requests

from tocsin.local.instance import TOKEN_FILE, LocalInstance, data_path, find_instance
from tocsin.remote.terminal import Item, safe, warn

CONNECT_SECONDS = 5
ANSWER_SECONDS = 120
LARGEST_PAGE = 1000


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    UNREACHABLE = 3
    NOT_ALLOWED = 4
    NOT_FOUND = 5
    CONFLICT = 6
    DIFFERENT = 7


_EXIT_OF_STATUS = {
    401: Exit.NOT_ALLOWED,
    403: Exit.NOT_ALLOWED,
    404: Exit.NOT_FOUND,
    409: Exit.CONFLICT,
    **dict.fromkeys((502, 503, 504), Exit.UNREACHABLE),
}


class Failed(click.ClickException):
    def __init__(self, message: str, code: Exit = Exit.FAILED, errors: Any = None) -> None:
        super().__init__(safe(message))
        self.exit_code = code  # type: ignore[misc]
        # By field, for invalid input.
        self.errors = errors


class Api:
    def __init__(self, data_dir: Path | None) -> None:
        folder = data_path(data_dir)
        local, url = find_instance(folder), os.environ.get("TOCSIN_URL", "").strip().rstrip("/")
        if not url and local is None:
            raise Failed(
                f"No Tocsin has run in {folder}. Start one with `tocsin up`, or set TOCSIN_URL"
                " and TOCSIN_TOKEN.",
                Exit.UNREACHABLE,
            )
        # The local admin token must never go to another server.
        self.local: LocalInstance | None = local if local and url in ("", local.url) else None
        self.url = self.local.url if self.local else url
        self._session = requests.Session()
        self._session.trust_env = self.local is None
        self._token = os.environ.get("TOCSIN_TOKEN", "").strip() or self._local_token(folder)
        self._session.auth = self._add_token

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, params=query)

    def post(self, path: str, body: Any = None) -> Any:
        return self.call("POST", path, json=body)

    def call(self, method: str, path: str, **options: Any) -> Any:
        response = self._send(method, path, **options)
        if warning := response.headers.get("Tocsin-Warning"):
            warn(warning)
        return self._json_of(response) if response.content else None

    def page(self, path: str, limit: int | None, **query: Any) -> Item:
        """Up to `limit` items, or with None, all."""
        items: list[Item] = []
        while True:
            room = LARGEST_PAGE if limit is None else min(limit - len(items), LARGEST_PAGE)
            page = self.get(path, limit=room, **query)
            items += page["items"]
            query["cursor"] = page["next_cursor"]
            if query["cursor"] is None or len(items) == limit:
                return {"items": items, "next_cursor": query["cursor"]}

    def lines(self, path: str, body: Any) -> Iterator[Item]:
        headers = {"Accept": "application/x-ndjson"}
        response = self._send("POST", path, json=body, headers=headers, stream=True)
        try:
            yield from map(json.loads, filter(None, response.iter_lines(chunk_size=None)))
        except (requests.RequestException, ValueError):
            raise Failed(f"{self.url} stopped answering.", Exit.UNREACHABLE) from None

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        try:
            response = self._session.request(
                method,
                f"{self.url}/api/v1{path}",
                timeout=(CONNECT_SECONDS, ANSWER_SECONDS),
                verify=os.environ.get("TOCSIN_CA_BUNDLE") or True,
                allow_redirects=False,
                **options,
            )
        except OSError as error:
            raise Failed(self._why_unreachable(error), Exit.UNREACHABLE) from None
        if response.status_code < 300:
            return response
        answer = self._json_of(response)
        code = _EXIT_OF_STATUS.get(response.status_code, Exit.FAILED)
        raise Failed(str(answer.get("message")), code, answer.get("errors", {}).get("json"))

    def _json_of(self, response: requests.Response) -> Item:
        try:
            if isinstance(answer := response.json(), dict):
                return answer
        except ValueError:
            pass
        raise Failed(
            f"{self.url} answered {response.status_code}, and may not be Tocsin. Check TOCSIN_URL.",
            Exit.UNREACHABLE,
        )

    def _add_token(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Add the token. Passed as `auth`, so that a .netrc file cannot replace it."""
        request.headers["Authorization"] = f"Bearer {quote(self._token)}"
        return request

    def _local_token(self, folder: Path) -> str:
        if self.local is None:
            raise Failed(f"Set TOCSIN_TOKEN to an API token of {self.url}.", Exit.NOT_ALLOWED)
        try:
            return (folder / TOKEN_FILE).read_text("utf-8-sig").strip()
        except OSError as error:
            problem = f"Cannot read {folder / TOKEN_FILE}: {error.strerror}. Set TOCSIN_TOKEN."
            raise Failed(problem, Exit.NOT_ALLOWED) from None

    def _why_unreachable(self, error: OSError) -> str:
        if not self.url.startswith(("http://", "https://")):
            return "TOCSIN_URL must begin with https:// or http://."
        if isinstance(error, requests.exceptions.SSLError):
            return f"{self.url} has no trusted certificate. Set TOCSIN_CA_BUNDLE to its CA file."
        if not isinstance(error, requests.RequestException):
            return str(error)
        remedy = "Start it with `tocsin up`." if self.local else "Check TOCSIN_URL."
        return f"Tocsin does not answer at {self.url}. {remedy}"


def segment(name: object) -> str:
    """A name as one part of a path."""
    return quote(str(name), safe="").replace(".", "%2E")
