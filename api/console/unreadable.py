"""Stored items that no longer validate. No form fits them, so they are edited as YAML."""

from flask import Blueprint, request
from marshmallow import ValidationError

from api.console.context import Answer, actor, call, done, page
from app.access.roles import Permission
from app.base.errors import Conflict, Invalid, NotFound
from app.base.fields import describe_errors
from app.config_files import unreadable_items as mending
from app.config_files.document import SECTIONS
from app.config_files.reading import BadYaml, read_typed
from app.config_files.sections import section_of
from app.config_files.shapes import shape_of_items
from app.config_files.writing import to_yaml_value

blueprint = Blueprint("unreadable", __name__)


@blueprint.get("/unreadable")
def show() -> Answer:
    return _page()


@blueprint.post("/unreadable/<kind>/<name>")
def replace(kind: str, name: str) -> Answer:
    actor().require(Permission.CONFIGURE)
    if (resource := SECTIONS.get(section_of(kind))) is None:
        raise NotFound("This page does not exist.")
    try:
        spec = read_typed(request.form.get("yaml", ""), shape_of_items(section_of(kind)))
        call(resource.create, {**spec, "name": name} if isinstance(spec, dict) else spec)
    except ValidationError as error:
        return _page((kind, name), describe_errors(error.messages)), 422
    except (BadYaml, Invalid, Conflict) as error:
        return _page((kind, name), str(error)), 422
    return done(f"Saved {name}.", "/unreadable")


@blueprint.post("/unreadable/<kind>/<name>/delete")
def delete(kind: str, name: str) -> Answer:
    call(mending.delete_unreadable, kind, name)
    return done(f"Deleted {name}.", "/unreadable")


def _page(edited: tuple[str, str] | None = None, problem: str = "") -> str:
    items = call(mending.list_unreadable)["items"]
    for item in items:
        was_edited = (item["kind"], item["name"]) == edited
        item["yaml"] = request.form.get("yaml", "") if was_edited else to_yaml_value(item["stored"])
        item["can_be_replaced"] = section_of(item["kind"]) in SECTIONS
    return page("unreadable.html", items=items, problem=problem)
