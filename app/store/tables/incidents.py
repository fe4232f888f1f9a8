from sqlalchemy import ARRAY, Column, Table, Text

from app.store.db import Timestamp, metadata

# The incidents that Tocsin has acknowledged at a paging service, now or under an earlier key.
acknowledged_incidents = Table(
    "acknowledged_incidents",
    metadata,
    Column("channel", Text(collation="C"), primary_key=True),
    Column("incident", Text(collation="C"), primary_key=True),
    # Null if no acknowledgement was sent under its present key.
    Column("acknowledged_at", Timestamp),
    # Its key at the service, once that is no longer `incident`.
    Column("new_key", Text),
    # Its earlier keys, until the service accepts a message under the present one.
    Column("keys_to_close", ARRAY(Text), nullable=False, server_default="{}"),
    Column("closed_at", Timestamp),
)
