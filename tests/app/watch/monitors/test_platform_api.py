import time

import pytest
import requests

from app.watch.monitors.platform import api
from app.watch.monitors.platform.model import PlatformUnreadable
from tests.support.receiver import Receiver

LENGTH = 400


def test_a_body_that_trickles_is_cut_off_at_the_deadline(monkeypatch):
    monkeypatch.setattr(api, "SECONDS_IN_ALL", 0.5)
    server = Receiver().start()

    def trickle(received):
        received.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % LENGTH)
        for byte in b"{}".rjust(LENGTH):
            received.connection.sendall(bytes([byte]))
            time.sleep(0.05)
        return 200

    server.answer = trickle
    with pytest.raises(PlatformUnreadable, match="no answer for /nodes"):
        api.PlatformApi(server.url, requests.Session()).get("/nodes", {})
    server.stop()
