"""Finds Alertmanager's configuration in the files that people have."""

import gzip
import io
import zlib
from base64 import b64decode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from app.config_files.loading import LARGEST_FILE, BadFiles, parse_file
from tocsin.importing.blocks import Block, embedded, located, reading
from tocsin.importing.chart_values import config_in_values, stack_values
from tocsin.importing.operator import Operator
from tocsin.importing.result import Imported

_CONFIG_SUFFIXES = (".yaml", ".yml", ".gz")


def read_config(imported: Imported, files: Sequence[Path], *, any_namespace: bool) -> Block:
    """One configuration, as Alertmanager would get it."""
    documents = [
        document
        for file in files
        for parsed in parse_file(file, {})
        for document in _documents_in(located(parsed, str(file)))
    ]
    operator = Operator(imported, any_namespace=any_namespace)
    configs = []
    for document in documents:
        with reading(document.place):
            configs += _read_document(imported, operator, document)
    if len(configs) > 1:
        places = ", ".join(config.place for config in configs)
        raise BadFiles(f"There are several configurations. Give only one of these: {places}.")
    if (config := operator.merged_into(configs[0] if configs else None)) is None:
        raise BadFiles(
            f"{', '.join(map(str, files))}: This is not an Alertmanager configuration: it has no"
            " route. Give alertmanager.yml, its Secret, a chart's values or an AlertmanagerConfig."
        )
    return config


def _documents_in(value: Any) -> Iterator[Block]:
    if isinstance(value, Block):
        is_list = str(value.get("kind")).endswith("List")
        yield from value.children("items") if is_list else [value]


def _read_document(imported: Imported, operator: Operator, document: Block) -> list[Block]:
    """Returns the whole configurations in it. The operator is told of everything else."""
    match document.get("kind"):
        case "Secret" | "ConfigMap":
            entries = _entries_of(document)
            operator.add_secret(document, entries)
            return list(_configs_among(document, entries))
        case "AlertmanagerConfig":
            operator.add_resource(document)
            return []
        case "Alertmanager":
            operator.spec = document.child("spec")
            return []
        case "HelmRelease":
            document = document.child("spec", "values")
        case None if "route" in document and "config" not in document:
            return [document]
    if values := stack_values(document):
        operator.spec = values.child("alertmanagerSpec")
    return [config] if (config := config_in_values(imported, document)) else []


def _entries_of(resource: Block) -> dict[str, bytes]:
    entries = {}
    for key, text in (data := resource.child("data")).items():
        try:
            is_encoded = resource["kind"] == "Secret"
            plain = (text or "").encode()
            entries[key] = (
                b64decode(b"".join(plain.split()), validate=True) if is_encoded else plain
            )
        except ValueError:
            raise BadFiles(f"{data.place_of(key)}: {key} is not base64. Is it encrypted?") from None
    return entries | {
        key: (text or "").encode() for key, text in resource.child("stringData").items()
    }


def _configs_among(resource: Block, entries: dict[str, bytes]) -> Iterator[Block]:
    for key, content in entries.items():
        if key.endswith(_CONFIG_SUFFIXES):
            origin = f"{resource.place} ({key})"
            config = embedded(_unzipped(content) if key.endswith(".gz") else content, origin)
            if "route" in config:
                yield config


def _unzipped(content: bytes) -> bytes:
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST_FILE + 1)
    except (OSError, EOFError, zlib.error):
        raise ValueError("Its .gz entry is damaged") from None
    if len(plain) > LARGEST_FILE:
        raise ValueError("Its .gz entry holds more than 8 MiB")
    return plain
