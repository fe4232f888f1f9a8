"""AlertmanagerConfig resources, joined into one configuration as the Prometheus operator does."""

import re
from typing import Any

from app.config_files.loading import BadFiles
from tocsin.importing.blocks import Block, reading
from tocsin.importing.matchers import quoted
from tocsin.importing.result import Imported

# The fields whose names in alertmanager.yml are more than the same words with underscores.
_RENAMED = {
    "urlSecret": "url",
    "bearerTokenSecret": "bearer_token",
    "sourceMatch": "source_matchers",
    "targetMatch": "target_matchers",
}
_MATCHER_LISTS = ("matchers", "source_matchers", "target_matchers")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


class Operator:
    def __init__(self, imported: Imported, *, any_namespace: bool) -> None:
        self._imported, self._any_namespace = imported, any_namespace
        # Of the Alertmanager resource, if it was given.
        self.spec = Block("")
        self._resources: dict[tuple[str, str], Block] = {}
        self._secrets: dict[tuple[str, str], dict[str, bytes]] = {}

    def add_resource(self, resource: Block) -> None:
        if self._resources.setdefault(_identity(resource), resource) is not resource:
            raise ValueError("This AlertmanagerConfig is given twice")

    def add_secret(self, resource: Block, entries: dict[str, bytes]) -> None:
        if resource["kind"] == "Secret":
            self._secrets[_identity(resource)] = entries

    def merged_into(self, base: Block | None) -> Block | None:
        resources = dict(sorted(self._resources.items(), key=lambda entry: "/".join(entry[0])))
        if name := self.spec.child("alertmanagerConfiguration").get("name"):
            if (identity := next((one for one in resources if one[1] == name), None)) is None:
                place = self.spec.place_of("alertmanagerConfiguration")
                raise BadFiles(f"{place}: Give the file of the AlertmanagerConfig {name} too.")
            base = self._translated(resources.pop(identity))
        if not resources:
            return base
        if base is None:
            place = next(iter(resources.values())).place
            text = "No main configuration was given, so alerts that no route takes go to no one."
            self._imported.note(place, text)
            nobody = Block(place, {"name": "null"})
            base = Block(
                place, {"route": Block(place, {"receiver": "null"}), "receivers": [nobody]}
            )
        routes = []
        for resource in resources.values():
            with reading(resource.place):
                routes += self._add_to(base, resource)
        base.child("route")["routes"] = routes + base.child("route").children("routes")
        return base

    def _add_to(self, base: Block, resource: Block) -> list[Block]:
        """Returns its route, if it has one."""
        config = self._translated(resource)
        route, limits = config.child("route"), self._limits(resource)
        for rule in config.children("inhibit_rules"):
            for key in ("source_matchers", "target_matchers"):
                rule[key] = rule.words(key) + limits
        for section in ("receivers", "inhibit_rules", "mute_time_intervals", "time_intervals"):
            base[section] = base.children(section) + config.children(section)
        if not route:
            return []
        route.update({"matchers": route.words("matchers") + limits, "continue": "true"})
        return [route]

    def _limits(self, resource: Block) -> list[str]:
        strategy = self.spec.child("alertmanagerConfigMatcherStrategy").get("type")
        if self._any_namespace or strategy == "None":
            return []
        namespace, _ = _identity(resource)
        if not namespace:
            text = "An AlertmanagerConfig names no namespace, so it applies to alerts of any."
        elif strategy in (None, "OnNamespace"):
            text = "Each AlertmanagerConfig applies only to its namespace. See --any-namespace."
        else:
            raise ValueError(f"With {strategy}, import the operator's generated Secret instead")
        self._imported.note(resource.place, text)
        return [f"namespace={quoted(namespace)}"] if namespace else []

    def _translated(self, resource: Block) -> Block:
        """Its spec, in the words of alertmanager.yml."""
        namespace, name = _identity(resource)
        with reading(resource.place):
            config: Block = self._renamed(resource.child("spec"), namespace)
            prefix = f"{namespace}/{name}/".lstrip("/")
            for section in ("receivers", "mute_time_intervals", "time_intervals"):
                for named in config.children(section):
                    named["name"] = prefix + named["name"]
            _prefix_names(config.child("route"), prefix)
            for receiver in config.children("receivers"):
                for discord in receiver.children("discord_configs"):
                    discord.update(
                        {key.replace("api_", "webhook_"): discord.pop(key) for key in list(discord)}
                    )
        return config

    def _renamed(self, value: Any, namespace: str) -> Any:
        if isinstance(value, list):
            return [self._renamed(one, namespace) for one in value]
        if not isinstance(value, Block):
            return value
        block = Block(value.place)
        for original, inner in value.items():
            key = _RENAMED.get(original) or _WORD_BREAK.sub("_", original).lower()
            if key in _MATCHER_LISTS:
                block[key] = [_matcher(one) for one in value.children(original)]
            elif key == "days_of_month":
                block[key] = [f"{one['start']}:{one.get('end') or one['start']}" for one in inner]
            elif isinstance(inner, Block) and inner.keys() >= {"name", "key"}:
                key, text = self._secret(key, inner, namespace)
                block[key] = text
            else:
                block[key] = self._renamed(inner, namespace)
            block.places[key] = value.place_of(original)
        return block

    def _secret(self, key: str, selector: Block, namespace: str) -> tuple[str, str]:
        """The field and its value. If the Secret was not given, it reads as a file would."""
        name, entry = selector["name"], selector["key"]
        entries = self._secrets.get((namespace, name)) or self._secrets.get(("", name), {})
        if entry in entries:
            return key, entries[entry].decode()
        return f"{key}_file", f"the key {entry} in the Secret {name}"


def _identity(resource: Block) -> tuple[str, str]:
    metadata = resource.child("metadata")
    return metadata.get("namespace") or "", metadata.get("name") or ""


def _matcher(block: Block) -> str:
    operator = block.get("matchType") or ("=~" if block.flag("regex") else "=")
    return f"{quoted(block['name'])}{operator}{quoted(block.get('value') or '')}"


def _prefix_names(route: Block, prefix: str) -> None:
    if route.get("receiver"):
        route["receiver"] = prefix + route["receiver"]
    for key in ("mute_time_intervals", "active_time_intervals"):
        if route.get(key):
            route[key] = [prefix + name for name in route.words(key)]
    for child in route.children("routes"):
        _prefix_names(child, prefix)
