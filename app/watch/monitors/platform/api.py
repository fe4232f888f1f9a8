"""Reading a platform's JSON API within one deadline. The operator sets its address."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import requests

from app.watch.monitors.platform.model import SECONDS_IN_ALL, PlatformUnreadable

CONNECT_SECONDS = 3


class PlatformApi:
    def __init__(self, url: str, session: requests.Session) -> None:
        self._url = url.rstrip("/")
        self._session = session
        self._session.trust_env = False
        self._deadline = time.monotonic() + SECONDS_IN_ALL

    def get(self, path: str, parameters: dict[str, Any], *, may_be_absent: bool = False) -> Any:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise PlatformUnreadable(f"it took longer than {SECONDS_IN_ALL} seconds")
        try:
            response = self._session.get(
                self._url + path,
                params=parameters,
                timeout=(CONNECT_SECONDS, left),
                allow_redirects=False,
                stream=True,
            )
            with response, _cut_off_at(self._deadline, response):
                if response.status_code == 404 and may_be_absent:
                    return {}
                if response.status_code != 200:
                    raise PlatformUnreadable(f"HTTP {response.status_code} for {path}")
                return response.json()
        except requests.exceptions.SSLError:
            raise PlatformUnreadable("TLS failed") from None
        except requests.RequestException as error:
            raise PlatformUnreadable(f"no answer for {path} ({type(error).__name__})") from None


@contextmanager
def _cut_off_at(deadline: float, response: requests.Response) -> Iterator[None]:
    """A timeout applies to each read, so a body that trickles would never reach one."""

    def cut_off() -> None:
        # It may have ended just now.
        with suppress(OSError, RuntimeError, ValueError):
            response.raw.shutdown()

    timer = threading.Timer(deadline - time.monotonic(), cut_off)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
