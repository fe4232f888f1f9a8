"""Alertmanager's configuration in the values of a Helm chart."""

import re

from tocsin.importing.blocks import Block, embedded
from tocsin.importing.result import Imported

# Helm puts a user's values on top of these.
_STACK_DEFAULTS = """
route:
  receiver: "null"
  group_by: [namespace]
  repeat_interval: 12h
  routes: [{receiver: "null", matchers: [alertname=Watchdog]}]
receivers: [{name: "null"}]
inhibit_rules:
  - source_matchers: [severity=critical]
    target_matchers: [severity=~warning|info]
    equal: [namespace, alertname]
  - source_matchers: [severity=warning]
    target_matchers: [severity=info]
    equal: [namespace, alertname]
  - source_matchers: [alertname=InfoInhibitor]
    target_matchers: [severity=info]
    equal: [namespace]
  - target_matchers: [alertname=InfoInhibitor]
"""
_ALERTMANAGER_DEFAULTS = """
route: {receiver: default-receiver, group_wait: 10s, repeat_interval: 3h}
receivers: [{name: default-receiver}]
"""
_HELM_TEMPLATE = re.compile(r"\{\{[^}]*(?:\.Values|\.Release|`)")


def stack_values(document: Block) -> Block:
    """What is under kube-prometheus-stack's `alertmanager`, also where that is a subchart."""
    return (document.child("kube-prometheus-stack") or document).child("alertmanager")


def config_in_values(imported: Imported, document: Block) -> Block | None:
    if values := stack_values(document):
        return _stack_config(imported, values)
    config = document.get("config")
    if not isinstance(config, Block) or not config.keys() & {"route", "receivers"}:
        return None
    config.pop("enabled", None)
    return _merged(embedded(_ALERTMANAGER_DEFAULTS, "the chart's defaults"), config)


def _stack_config(imported: Imported, values: Block) -> Block | None:
    spec = values.child("alertmanagerSpec")
    # With these, the chart's own Secret is not what Alertmanager reads.
    if (
        spec.flag("useExistingSecret")
        or spec.get("configSecret")
        or spec.get("alertmanagerConfiguration")
    ):
        return None
    config = values.get("config")
    if values.flag("tplConfig"):
        config = values.get("stringConfig") or config
        if _HELM_TEMPLATE.search(str(config)):
            raise ValueError("Helm fills in this configuration. Import the Secret that it makes")
    if isinstance(config, str):
        return embedded(config, f"{values.place} (its configuration)")
    text = "What these values leave out is taken from kube-prometheus-stack's defaults."
    imported.note(values.place, text)
    return _merged(embedded(_STACK_DEFAULTS, "the chart's defaults"), values.child("config"))


def _merged(defaults: Block, given: Block) -> Block:
    """As in Helm: mappings merge, lists are replaced, and null removes a default."""
    merged = Block(given.place, defaults)
    for key, value in given.items():
        both_map = isinstance(value, Block) and isinstance(defaults.get(key), Block)
        merged[key] = _merged(defaults[key], value) if both_map else value
        merged.places[key] = given.place_of(key)
    return merged
