"""Alerts keep what they are searched and grouped by."""

import json
import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


_READ = sa.text("""
    SELECT id, coalesce(body, (SELECT body FROM events WHERE id = alerts.id)) AS body
    FROM alerts WHERE id > :after ORDER BY id LIMIT 2000
""")
_WRITE = sa.text("""
    UPDATE alerts SET search_fields = new.fields, search_words = new.words
    FROM json_to_recordset(:rows) AS new (id bigint, fields text, words text)
    WHERE alerts.id = new.id AND alerts.id BETWEEN :first AND :last
""")
_SEARCHED = ("summary", "instance", "host", "name", "severity", "source", "fingerprint")


def upgrade() -> None:
    op.add_column("alerts", sa.Column("search_fields", sa.Text(collation="C")))
    op.add_column("alerts", sa.Column("search_words", sa.Text(collation="C")))
    # In Python, because the database's locale may know the case of ASCII letters only.
    connection, last = op.get_bind(), -1
    while found := connection.execute(_READ, {"after": last}).all():
        rows = [_searchable(row.id, row.body) for row in found if isinstance(row.body, dict)]
        first, last = found[0].id, found[-1].id
        connection.execute(_WRITE, {"rows": json.dumps(rows), "first": first, "last": last})


def _searchable(alert_id: int, body: dict[str, Any]) -> dict[str, Any]:
    return {"id": alert_id, "fields": _fields(body), "words": _words(body)}


def _fields(body: dict[str, Any]) -> str:
    own = [[body.get(name, "")] for name in ("kind", "instance", "fingerprint")]
    return "".join(
        "\x7f=".join(text.replace("\x7f", "\x7f!") for text in entry) + "\x7f,"
        for entry in (*own, *body.get("labels", {}).items())
    )


def _words(body: dict[str, Any]) -> str:
    text = "\x7f".join((*body.get("labels", {}).values(), *body.get("annotations", {}).values()))
    for name in _SEARCHED:
        if body.get(name, "") not in text:
            text += "\x7f" + body[name]
    return unicodedata.normalize("NFC", text.casefold()).replace("\n", " ")
