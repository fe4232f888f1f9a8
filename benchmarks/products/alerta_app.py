"""Runs in Alerta's own environment. Alerta notifies only through plugins, so here is one."""

import os
from contextlib import suppress

import requests
from alerta import create_app
from alerta.app import plugins
from alerta.plugins import PluginBase


class Notify(PluginBase):
    session = requests.Session()
    session.trust_env = False

    def pre_receive(self, alert, **_):
        return alert

    def post_receive(self, alert, **_):
        if alert.repeat:
            return
        # Alerta has no queue in which a failed message could wait.
        with suppress(requests.RequestException):
            body = alert.get_body(history=False)
            self.session.post(os.environ["RECEIVER"], json=body, verify=os.environ["CA"], timeout=5)

    def status_change(self, alert, status, text, **_):
        return None


stripped = {"PLUGINS": []} if "STRIPPED" in os.environ else {}
app = create_app({**stripped, "LOG_LEVEL": "CRITICAL"})
if "RECEIVER" in os.environ:
    plugins.plugins["notify"] = Notify()
