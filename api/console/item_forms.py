"""Builds the form of an item for the current request, and saves it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from flask import request
from marshmallow import ValidationError

from api.console.context import call
from api.console.form_sections import proposed_grouping
from api.console.forms import Form, Texts, texts_of_post
from api.context import runtime
from app.base.errors import Conflict, Forbidden, Invalid
from app.base.fields import JsonObject
from app.config_files.document import SECTIONS
from app.domain.sources.model import RESERVED_NAMES
from app.secrets.service import delete_replaced_secret, delete_secret, store_new_secret


def form_of(section: str, texts: Texts) -> Form:
    return Form(section, texts, _names_to_choose_from(texts.get("name")))


def new_form(section: str, texts: Texts) -> Form:
    """It starts with what Tocsin proposes, which is then saved like anything that was typed."""
    if section == "channels" and (proposed := proposed_grouping(texts)):
        texts = {**texts, "group_by": texts.get("group_by") or proposed}
    return form_of(section, texts)


def posted_form(section: str) -> Form:
    return form_of(section, texts_of_post(request.form))


def stored_form(section: str, name: str) -> tuple[Form, JsonObject]:
    """The form that shows an item, and that item."""
    spec, version = call(SECTIONS[section].editable, name)
    form = form_of(section, {"name": name})
    form.show(spec, version)
    return form, spec


def save_form(form: Form, stored: JsonObject | None) -> str:
    """Create the item, or replace `stored`. Returns its name."""
    resource = SECTIONS[form.section]
    # Most mistakes are found here, before any secret has been stored.
    item = resource.kind.load(form.spec(stored))
    with pasted_secrets_stored(form, item.name):
        if stored is None:
            saved = call(resource.create, form.spec())
        else:
            saved = call(resource.replace, stored["name"], form.spec(stored), form.texts["version"])
    # The next apply of a file brings the old name back.
    if saved["managed_by"] is None:
        for secret in form.secrets:
            if secret.pasted:
                call(delete_replaced_secret, item.name, secret.field, secret.text)
    return str(item.name)


@contextmanager
def pasted_secrets_stored(form: Form, item_name: str) -> Iterator[None]:
    """Each gets a new name, so that a refused form leaves the item's present secret as it is."""
    stored_as = form.sheet.stored_as
    try:
        for secret in form.secrets:
            if value := secret.pasted:
                try:
                    stored_as[secret.path] = call(store_new_secret, item_name, secret.field, value)
                except Invalid as error:
                    raise Invalid(secret.path, error.problem) from None
        yield
    except (ValidationError, Invalid, Conflict, Forbidden):
        while stored_as:
            call(delete_secret, stored_as.popitem()[1])
        raise


def _names_to_choose_from(own_name: str | None) -> dict[str, Sequence[str]]:
    """By field. A field is named after the items that it holds: `channels`, or `workspace`."""
    config = runtime().current_config()
    names: dict[str, Sequence[str]] = {}
    for section, resource in SECTIONS.items():
        names[section] = names[resource.kind.name] = sorted(config.stored_of(resource.kind.name))
    return names | {
        "sources": [*names["sources"], *RESERVED_NAMES],
        # A person's contact.
        "channel": [name for name, one in sorted(config.channels.items()) if one.address_form],
        "mention_rotas": names["rotas"],
        "fallback": [name for name in names["channels"] if name != own_name],
    }
