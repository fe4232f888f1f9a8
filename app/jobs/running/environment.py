"""What a job's commands may see: a short allow-list, plus what the job itself names."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from marshmallow import ValidationError, fields, validate

from app.fields import ModelSchema, SecretRef, Text, doc
from app.jobs.states import JobEnded
from app.secrets import Secrets

INHERITED = ("HOME", "USER", "LOGNAME", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass(frozen=True, kw_only=True)
class HasEnvironment:
    env: Mapping[str, str] = field(default_factory=dict)
    secret_env: Mapping[str, str] = field(default_factory=dict)

    def own_environment(self, secrets: Secrets) -> dict[str, str]:
        variables = dict(self.env)
        for name, reference in self.secret_env.items():
            if (value := secrets.get(reference)) is None:
                raise JobEnded(f"The secret {reference} is not set on the job worker.")
            variables[name] = value
        return variables


def _variable_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name) or name.startswith("TOCSIN_"):
        raise ValidationError("Use letters, digits and '_', and do not start with TOCSIN_.")


def _variables(values: fields.Field[Any], description: str) -> fields.Dict:
    return fields.Dict(
        fields.String(validate=_variable_name),
        values,
        load_default=dict,
        validate=validate.Length(max=100),
        metadata=doc(description),
    )


class HasEnvironmentSchema(ModelSchema):
    env = _variables(Text(8192), "Variables to set. Anyone who can view can read them.")
    secret_env = _variables(SecretRef("", required=True), "Variables to set from named secrets.")


def inherited_environment(also: Sequence[str]) -> dict[str, str]:
    # Tocsin's own settings hold the database URL and the master key, and can never be passed on.
    names = [name for name in (*INHERITED, *also) if not name.startswith("TOCSIN_")]
    # Last, so that a tool installed beside Tocsin is found.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    passed_on = {name: os.environ[name] for name in names if name in os.environ}
    # Ansible refuses to start without a UTF-8 locale.
    return {"LANG": "C.UTF-8", **passed_on, "PATH": path}
