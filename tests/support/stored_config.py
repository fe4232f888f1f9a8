"""Rows of configuration as another release might have left them."""

import json


def store_row(world, kind, name, spec):
    world.sql(
        """
        UPDATE config_head SET revision = revision + 1;
        UPDATE config_items SET until_revision = (SELECT revision FROM config_head)
        WHERE kind = %(kind)s AND name = %(name)s AND until_revision IS NULL;
        INSERT INTO config_items (kind, name, spec, since_revision)
        SELECT %(kind)s, %(name)s, %(spec)s, revision FROM config_head
        """,
        kind=kind,
        name=name,
        spec=json.dumps(spec),
    )


def spoil(world, kind, name, /, **fields):
    """Change a stored item's fields, by default by adding one. Returns what it was before."""
    current = "kind = %(kind)s AND name = %(name)s AND until_revision IS NULL"
    [(spec,)] = world.sql(f"SELECT spec FROM config_items WHERE {current}", kind=kind, name=name)
    store_row(world, kind, name, {**spec, **(fields or {"from_the_future": True})})
    return spec
