"""One item of configuration: its page, its form, and what can be done to it."""

from collections.abc import Callable, Mapping

from flask import Blueprint, redirect, request
from marshmallow import ValidationError

from api.console.context import Answer, actor, call, done, fragment, page
from api.console.forms import Form, problems_in
from api.console.item_forms import new_form, posted_form, save_form, stored_form
from api.console.item_state import read_state
from api.context import runtime
from app.access.roles import Permission
from app.base.errors import Conflict, Invalid, NotFound
from app.base.fields import JsonObject
from app.config_files.document import SECTIONS
from app.config_files.sections import kind_of
from app.delivery.channels import channels
from app.intake.sources import sources
from app.watch.heartbeats import heartbeats

blueprint = Blueprint("editing", __name__)

# By section, the page that lists it.
EDITABLE = {
    **{section: f"/{section}" for section in ("rules", "channels", "sources", "checks")},
    "runbooks": "/runbooks",
    "netgroups": "/sources",
    "heartbeats": "/checks",
    "windows": "/silences",
    **dict.fromkeys(("people", "rotas"), "/on-call"),
    **dict.fromkeys(("escalations", "inhibitions"), "/routing"),
    **dict.fromkeys(("schedules", "workspaces", "projects"), "/drift"),
}
SECTION = f"<any({', '.join(EDITABLE)}):section>"

_HAVE_OWN_PAGE = ("rules", "channels", "sources", "heartbeats")
_ROTATED = "The old address of {name} no longer works."
_TOKEN_STAYS = (
    "The signing secret of {name} is new. Its token still works: to replace it, change the secret"
    " {token_ref}."
)
_CHANGED_MEANWHILE = (
    "Someone else changed this while you were editing. The form now has their changes and yours."
    " Check it, and save again."
)
_VERBS: dict[tuple[str, str], tuple[Callable[..., Mapping[str, object]], str]] = {
    ("channels", "test"): (channels.send_test, "A test message to {channel} is on its way."),
    ("channels", "replay"): (
        channels.replay,
        "Queued {replayed} again, and dropped {skipped} that were out of date.",
    ),
    ("sources", "rotate"): (sources.rotate, _ROTATED),
    ("heartbeats", "rotate"): (heartbeats.rotate, _ROTATED),
}


@blueprint.get(f"/new/{SECTION}")
def new(section: str) -> Answer:
    return _page(None, new_form(section, request.args.to_dict()))


@blueprint.get(f"/{SECTION}/<name:name>")
def show(section: str, name: str) -> Answer:
    if "unreadable" in call(SECTIONS[section].get, name):
        return redirect("/unreadable")
    return _page(name, stored_form(section, name)[0])


@blueprint.post(f"/new/{SECTION}")
def create(section: str) -> Answer:
    actor().require(SECTIONS[section].permission)
    return _save(posted_form(section), None)


@blueprint.post(f"/{SECTION}/<name:name>")
def change(section: str, name: str) -> Answer:
    resource, form = SECTIONS[section], posted_form(section)
    actor().require(resource.permission)
    actor().require(resource.permission_to_change(resource.find(runtime().current_config(), name)))
    current, stored = stored_form(section, name)
    if form.texts.get("version") != current.texts["version"]:
        current.take_edits_from(form)
        return _page(name, current, {"": _CHANGED_MEANWHILE}), 422
    if not any(map(form.is_edited, form.inputs)):
        return _finish(section, name, "" if _wants_test(section) else "Nothing was changed.")
    return _save(form, stored)


@blueprint.post(f"/fields/<any(jobs, {', '.join(EDITABLE)}):section>")
def redraw(section: str) -> Answer:
    """After a change of kind, or of a list's rows. What was typed is kept."""
    actor().require(Permission.EXECUTE if section == "jobs" else SECTIONS[section].permission)
    form = posted_form(section)
    if path := request.form.get("rows_of"):
        form.edit_rows(path, request.form.get("verb", ""), request.form.get("row", 0, type=int))
    elif form.is_new:
        texts = form.texts
        if texts.get("group_by") == texts.get("proposed_grouping"):
            texts = {**texts, "group_by": ""}
        form = new_form(section, texts)
    return fragment("parts/fields.html", section=section, form=form, problems={})


@blueprint.post(f"/{SECTION}/<name:name>/delete")
def delete(section: str, name: str) -> Answer:
    actor().require(SECTIONS[section].permission)
    dropped = _undelivered_by(section, call(SECTIONS[section].get, name))
    warning = call(SECTIONS[section].delete, name)
    loss = f"Undelivered messages that were dropped: {dropped}." if dropped else None
    return done(" ".join(filter(None, [f"Deleted {name}.", loss, warning])), EDITABLE[section])


@blueprint.post(f"/{SECTION}/<name:name>/<any(test, replay, rotate):verb>")
def act(section: str, name: str, verb: str) -> Answer:
    if (section, verb) not in _VERBS:
        raise NotFound("Nothing is at this address.")
    service, sentence = _VERBS[section, verb]
    result = call(service, name)
    if verb == "rotate" and result.get("token_ref"):
        sentence = _TOKEN_STAYS
    return done(sentence.format(**result))


def _save(form: Form, stored: JsonObject | None) -> Answer:
    try:
        name = save_form(form, stored)
    except (ValidationError, Invalid, Conflict) as error:
        return _page(stored["name"] if stored else None, form, problems_in(error, form)), 422
    return _finish(form.section, name, f"Saved {name}.")


def _wants_test(section: str) -> bool:
    return section == "channels" and request.form.get("then") == "test"


def _finish(section: str, name: str, message: str) -> Answer:
    to = f"/{section}/{name}"
    if _wants_test(section):
        service, sentence = _VERBS[section, "test"]
        try:
            message += " " + sentence.format(**call(service, name))
        except Conflict as refusal:
            return done(f"{message} No test was sent. {refusal}".strip(), to, sort="problem")
    return done(message.strip(), to)


def _undelivered_by(section: str, item: JsonObject) -> int:
    """How many messages deleting the item would drop."""
    return int(item.get("status", {}).get("pending", 0)) if section == "channels" else 0


def _page(name: str | None, form: Form, problems: dict[str, str] | None = None) -> str:
    section = form.section
    item = name and call(SECTIONS[section].get, name)
    return page(
        f"items/{section}.html" if section in _HAVE_OWN_PAGE else "items/item.html",
        section=section,
        noun=kind_of(section),
        item=item,
        state=read_state(section, item) if item else {},
        undelivered=_undelivered_by(section, item) if item else 0,
        form=form,
        problems=problems or {},
        listed_at=EDITABLE[section],
        permission=item["actions"]["configure"]
        if item
        else actor().action(SECTIONS[section].permission),
        public_url=runtime().settings.public_url,
    )
