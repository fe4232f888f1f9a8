"""One item of configuration: its page, its form, and what can be done to it."""

from collections.abc import Callable, Mapping

from flask import Blueprint, redirect, request
from marshmallow import ValidationError

from api.console.context import Answer, actor, call, done, fragment, page
from api.console.forms import Form, Texts, texts_of_post, texts_of_spec
from api.console.item_state import read_state
from api.context import runtime
from app.base.errors import Conflict, Invalid, NotFound, each_error
from app.config_files.document import SECTIONS
from app.delivery.channels import channels
from app.delivery.service import latest_deliveries
from app.domain.sources.model import RESERVED_NAMES
from app.intake.sources import sources
from app.jobs.schedules import schedules
from app.watch.heartbeats import heartbeats

blueprint = Blueprint("editing", __name__)

# By section, the page that lists it.
EDITABLE = {
    **{section: f"/{section}" for section in ("rules", "channels", "sources", "checks")},
    "netgroups": "/sources",
    "heartbeats": "/checks",
    "windows": "/silences",
    **dict.fromkeys(("escalations", "inhibitions"), "/routing"),
    **dict.fromkeys(("schedules", "workspaces", "projects"), "/drift"),
}
SECTION = f"<any({', '.join(EDITABLE)}):section>"

_HAVE_OWN_PAGE = ("rules", "channels", "sources", "heartbeats")
_ROTATED = "The old address of {name} no longer works."
_VERBS: dict[tuple[str, str], tuple[Callable[..., Mapping[str, object]], str]] = {
    ("channels", "test"): (channels.send_test, "A test message to {channel} is on its way."),
    ("channels", "replay"): (
        channels.replay,
        "Queued {replayed} again, and dropped {skipped} that were out of date.",
    ),
    ("sources", "rotate"): (sources.rotate, _ROTATED),
    ("heartbeats", "rotate"): (heartbeats.rotate, _ROTATED),
    ("schedules", "run"): (schedules.run_now, "Job {id} is {state}."),
}


@blueprint.get(f"/new/{SECTION}")
def new(section: str) -> Answer:
    return _page(section, None, form_of(section, request.args.to_dict()))


@blueprint.get(f"/{SECTION}/<name:name>")
def show(section: str, name: str) -> Answer:
    if "unreadable" in call(SECTIONS[section].get, name):
        return redirect("/unreadable")
    spec, version = call(SECTIONS[section].editable, name)
    return _page(
        section, name, form_of(section, {**texts_of_spec(section, spec), "version": version})
    )


@blueprint.post(f"/new/{SECTION}")
@blueprint.post(f"/{SECTION}/<name:name>")
def save(section: str, name: str | None = None) -> Answer:
    resource, form = SECTIONS[section], posted_form(section)
    actor().require(resource.permission)
    try:
        if name is None:
            item = call(resource.create, form.spec())
        else:
            item = call(resource.replace, name, form.spec(), form.texts.get("version"))
    except (ValidationError, Invalid, Conflict) as error:
        return _page(section, name, form, problems_in(error, form)), 422
    return done(f"Saved {item['name']}.", f"/{section}/{item['name']}")


@blueprint.post(f"/fields/{SECTION}")
def fields_for_kind(section: str) -> Answer:
    """Choosing another kind redraws the inputs, and keeps what was typed."""
    actor().require(SECTIONS[section].permission)
    return fragment("parts/fields.html", section=section, form=posted_form(section), problems={})


@blueprint.post(f"/{SECTION}/<name:name>/delete")
def delete(section: str, name: str) -> Answer:
    warning = call(SECTIONS[section].delete, name)
    return done(f"Deleted {name}. {warning or ''}", EDITABLE[section])


@blueprint.post(f"/{SECTION}/<name:name>/<any(test, replay, rotate, run):verb>")
def act(section: str, name: str, verb: str) -> Answer:
    if (section, verb) not in _VERBS:
        raise NotFound("Nothing is at this address.")
    service, sentence = _VERBS[section, verb]
    return done(sentence.format(**call(service, name)))


def posted_form(section: str) -> Form:
    return form_of(section, texts_of_post(request.form))


def form_of(section: str, texts: Texts) -> Form:
    config = runtime().current_config()
    names = {
        "channels": sorted(config.channels),
        "fallback": sorted(config.channels.keys() - {texts.get("name")}),
        "sources": [*sorted(config.stored_of("source")), *RESERVED_NAMES],
        **{kind: sorted(config.stored_of(kind)) for kind in ("workspace", "project")},
    }
    return Form(section, texts, names)


def problems_in(error: ValidationError | Invalid | Conflict, form: Form) -> dict[str, str]:
    """By the path of the input that each belongs to, or under "" if it has none."""
    if isinstance(error, Conflict):
        return {"": str(error)}
    errors = {error.field: error.problem} if isinstance(error, Invalid) else error.messages
    problems: dict[str, str] = {}
    for path, text in each_error(errors):
        dotted = ".".join(path)
        owner = next(
            (one.path for one in form.inputs if f"{dotted}.".startswith(f"{one.path}.")), ""
        )
        sentence = text if dotted == owner else f"{dotted}: {text}"
        problems[owner] = f"{problems.get(owner, '')} {sentence}".strip()
    return problems


def _page(
    section: str, name: str | None, form: Form, problems: dict[str, str] | None = None
) -> str:
    item = name and call(SECTIONS[section].get, name)
    return page(
        f"items/{section}.html" if section in _HAVE_OWN_PAGE else "items/item.html",
        section=section,
        item=item,
        state=read_state(section, item) if item else {},
        form=form,
        problems=problems or {},
        listed_at=EDITABLE[section],
        permission=item["actions"]["configure"]
        if item
        else actor().action(SECTIONS[section].permission),
        public_url=runtime().settings.public_url,
        deliveries=call(latest_deliveries, name) if item and section == "channels" else [],
    )
