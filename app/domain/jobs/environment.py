"""The variables that a job, a workspace or a project names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate

from app.base.fields import Text, doc
from app.base.secret_fields import JobSecretRef


def _variable_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name) or name.startswith("TOCSIN_"):
        raise ValidationError("Use letters, digits and '_', and do not start with TOCSIN_.")


def _variables(values: fields.Field[Any], description: str) -> fields.Dict:
    return fields.Dict(
        fields.String(validate=_variable_name),
        values,
        validate=validate.Length(max=100),
        metadata=doc(description),
    )


@dataclass(frozen=True, kw_only=True)
class HasEnvironment:
    env: Annotated[
        Mapping[str, str],
        _variables(Text(8192), "Variables to set. Anyone who can view can read them."),
    ] = field(default_factory=dict)
    secret_env: Annotated[
        Mapping[str, str], _variables(JobSecretRef(""), "Variables to set from named secrets.")
    ] = field(default_factory=dict)
