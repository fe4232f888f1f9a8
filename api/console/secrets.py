from flask import Blueprint, request

from api.console.context import Answer, call, done, page, query_of
from api.v1.common import PageQuerySchema
from app.base.errors import Conflict, Forbidden, Invalid
from app.base.secrets import PREFIX
from app.secrets import service

blueprint = Blueprint("secrets", __name__)


@blueprint.get("/secrets")
def list_secrets() -> Answer:
    return _page(request.args.get("name", PREFIX))


@blueprint.post("/secrets")
def store_secret() -> Answer:
    name = request.form.get("name", "").strip()
    # A browser sends each line break as two characters.
    value = request.form.get("value", "").replace("\r\n", "\n").strip()
    # OpenSSH refuses a key whose last line has no line break.
    value += "\n" if "\n" in value else ""
    try:
        secret = call(service.store_secret, name, value)
    except Invalid as error:
        return _page(name, {error.field: error.problem}), 422
    except Conflict as error:
        return _page(name, {"value": str(error)}), 409
    except Forbidden as error:
        return _page(name, {"name": str(error)}), 403
    return done(" ".join([f"Stored {name}.", *secret["warnings"]]), "/secrets")


@blueprint.post("/secrets/<name>/delete")
def delete_secret(name: str) -> Answer:
    warning = call(service.delete_secret, name)
    return done(f"Deleted {name}. {warning or ''}", "/secrets")


def _page(name: str, problems: dict[str, str] | None = None) -> str:
    """It never holds a value, even one that was just refused."""
    paging = query_of(PageQuerySchema(only=["cursor"]))["page"]
    return page(
        "secrets.html",
        listed=call(service.list_secrets, paging),
        missing=call(service.missing_secrets),
        # Anything else may be a value that was pasted in the wrong place.
        name=name if name.upper().startswith(PREFIX) else PREFIX,
        problems=problems or {},
    )
