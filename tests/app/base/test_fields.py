"""Schemas that are built from a dataclass's annotations."""

from dataclasses import dataclass, field
from typing import Annotated

import pytest
from marshmallow import ValidationError

from app.base.fields import ModelSchema, Name
from app.base.secret_fields import secrets_in
from app.domain.config.kinds import PROJECT, RULE

Team = Annotated[str | None, Name()]


@dataclass(frozen=True, kw_only=True)
class Person:
    name: Annotated[str, Name()]
    team: Team = "ops"
    phone: str | None = None


@dataclass(frozen=True, kw_only=True)
class Responder(Person):
    team: Team = "on-call"
    phone: Annotated[str, Name()] = field()


class PersonSchema(ModelSchema):
    model = Person


class ResponderSchema(PersonSchema):
    model = Responder


def refused_fields(schema, spec):
    with pytest.raises(ValidationError) as refusal:
        schema().load(spec)
    return set(refusal.value.messages)


def test_each_class_has_its_own_default():
    assert PersonSchema().load({"name": "a"}) == Person(name="a", team="ops")
    assert ResponderSchema().load({"name": "a", "phone": "1"}).team == "on-call"


def test_a_field_without_a_default_is_required():
    assert refused_fields(PersonSchema, {}) == {"name"}
    assert refused_fields(ResponderSchema, {}) == {"name", "phone"}


def test_null_is_accepted_only_where_the_type_includes_none():
    assert refused_fields(PersonSchema, {"name": None, "team": None}) == {"name"}


def test_a_field_without_an_annotation_cannot_be_configured():
    assert refused_fields(PersonSchema, {"name": "a", "phone": "1"}) == {"phone"}


def test_secrets_are_found_by_their_type_at_any_depth():
    project = PROJECT.load(
        {
            "name": "site",
            "git": {"url_ref": "TOCSIN_SECRET_GIT"},
            "env": {"PLAIN": "TOCSIN_SECRET_ONLY_TEXT"},
        }
    )
    action = {"kind": "shell", "argv": ["true"], "secret_env": {"KEY": "TOCSIN_SECRET_KEY"}}
    rule = RULE.load({"name": "fix", "when": "true", "action": action})
    assert [use.reference for use in secrets_in(project)] == ["TOCSIN_SECRET_GIT"]
    assert [use.reference for use in secrets_in(rule)] == ["TOCSIN_SECRET_KEY"]
