"""Adds and ends outbox rows. A row is added in the transaction of the change that it announces.

Equally urgent rows are sent round-robin by alert name. `turn` is a row's round: a name's rows get
consecutive turns, and a name with nothing waiting starts at the current turn.
"""

from collections.abc import Sequence

import msgspec
from sqlalchemy import ColumnElement, and_, case, func, select, tuple_, update

from app.domain.messages.model import DeliveryKind, DeliveryState, NewDelivery, Urgency
from app.store.db import NOW, Transaction
from app.store.tables.outbox import contact_health, deliveries, pages

# With this many critical rows waiting, a row with a new alert name goes before them all.
_CROWD = 3


def current_turn_sql(channel: str, urgency: str) -> str:
    """The turn that a new alert name gets among that channel's rows of that urgency."""
    return f"""(
        SELECT coalesce(min(turn) - ({urgency} = {Urgency.TOP} AND count(*) = {_CROWD})::int, 0)
        FROM (
            SELECT turn FROM deliveries AS waiting
            WHERE waiting.channel = {channel} AND waiting.urgency = {urgency}
                AND waiting.turn IS NOT NULL
            ORDER BY waiting.turn LIMIT {_CROWD}
        ) AS head
    )"""


# The turns are looked up once each and kept in JSON objects, since a join could only be a loop.
ENQUEUE = f"""
    WITH new AS (
        SELECT channel, kind, key, group_key, alert_id, event_id, job_id, not_before, note,
            coalesce(recipient, '') AS recipient, coalesce(is_summarised, false) AS is_summarised,
            coalesce(urgency, {Urgency.TOP})::smallint AS urgency, ordinality,
            address, held_until,
            hashtextextended(concat(channel, ' ', urgency, ' ', name), 0) AS turn_key
        FROM ROWS FROM (json_to_recordset(%(deliveries)s) AS (
            channel text, kind text, key text, group_key text, alert_id bigint, event_id bigint,
            job_id bigint, not_before timestamptz, note text, name text, urgency smallint,
            recipient text, is_summarised boolean, address text, held_until timestamptz
        )) WITH ORDINALITY
    ), current_turns AS MATERIALIZED (
        SELECT jsonb_object_agg(
            channel || ' ' || urgency, {current_turn_sql("line.channel", "line.urgency")}
        ) AS of_line
        FROM (SELECT DISTINCT channel, urgency FROM new) AS line
    ), last_turns AS MATERIALIZED (
        SELECT jsonb_object_agg(turn_key, (
            SELECT turn FROM deliveries WHERE turn_key = name.turn_key ORDER BY turn DESC LIMIT 1
        )) AS of_name
        FROM (SELECT DISTINCT turn_key FROM new) AS name
    )
    INSERT INTO deliveries (
        channel, kind, key, group_key, alert_id, event_id, job_id, note, recipient, is_summarised,
        urgency, address, turn_key, turn, state, attempts, created_at, queued_at, not_before,
        held_until
    )
    SELECT channel, kind, key, group_key, alert_id, event_id, job_id, note, recipient,
        is_summarised, urgency, address, CASE WHEN address IS NULL THEN turn_key END,
        CASE WHEN address IS NULL THEN greatest(
            ((SELECT of_line FROM current_turns) ->> (channel || ' ' || urgency))::bigint - 1,
            ((SELECT of_name FROM last_turns) ->> turn_key::text)::bigint
        ) + row_number() OVER (PARTITION BY turn_key ORDER BY ordinality) END,
        'pending', 0, %(now)s, coalesce(held_until, %(now)s), coalesce(not_before, %(now)s),
        held_until
    FROM new ORDER BY ordinality
"""

_REQUEUE = f"""
    UPDATE deliveries AS d
    SET state = 'pending',
        turn = CASE WHEN address IS NULL THEN {current_turn_sql("d.channel", "d.urgency")} END,
        queued_at = greatest(held_until, %(now)s), not_before = greatest(held_until, %(now)s),
        finished_at = NULL, resume_at = NULL,
        withdrawn_revision = NULL, inhibited_by = NULL, last_error = failures -> -1 ->> 'error'
    WHERE id = ANY(%(ids)s::bigint[])
"""


def _held_rows_sql(alert_ids: str) -> str:
    ids = f"SELECT value::bigint FROM json_array_elements_text(%({alert_ids})s)"
    return f"alert_id = ANY(array({ids})) AND held_until > %(now)s AND lease_token IS NULL"


RELEASE_HELD = f"""
    UPDATE deliveries SET held_until = %(now)s, not_before = %(now)s, queued_at = %(now)s
    WHERE {_held_rows_sql("released")}
"""
WITHDRAW_HELD = f"""
    UPDATE deliveries
    SET state = 'dropped', last_error = 'its alert ended while it waited for a runbook',
        held_until = %(now)s, finished_at = %(now)s, turn = NULL, turn_key = NULL
    WHERE {_held_rows_sql("never_paged")} AND state = 'pending'
"""
IS_NOT_HELD = func.coalesce(deliveries.c.held_until <= NOW, True)


def enqueue(tx: Transaction, new: Sequence[NewDelivery]) -> list[int]:
    parameters = {"deliveries": msgspec.json.encode(new).decode(), "now": tx.now()}
    return list(tx.execute_sql(f"{ENQUEUE} RETURNING id", parameters).scalars())


def requeue(tx: Transaction, ids: Sequence[int]) -> None:
    """Make finished rows pending again, under their own ids and with a new retry window."""
    if ids:
        tx.execute_sql(_REQUEUE, {"ids": list(ids), "now": tx.now()})


# Pending for a channel's own address. The condition on `turn` selects the index of those rows.
IS_PENDING = and_(deliveries.c.turn.is_not(None), deliveries.c.state == DeliveryState.PENDING)
TO_A_PERSON = deliveries.c.address.is_not(None)
IS_PENDING_FOR_PERSON = and_(TO_A_PERSON, deliveries.c.state == DeliveryState.PENDING)
IS_TEST_OF_CONTACT = and_(TO_A_PERSON, deliveries.c.kind == DeliveryKind.TEST)
IS_ABANDONED = deliveries.c.state == DeliveryState.ABANDONED


def finish(
    tx: Transaction,
    state: DeliveryState,
    reason: str,
    *which: ColumnElement[bool],
    **more: object,
) -> list[int]:
    """End rows without sending them. A send already in flight loses its lease."""
    ended = update(deliveries).where(*which).returning(deliveries.c.id)
    values = dict.fromkeys(("lease_token", "leased_until", "turn", "turn_key"))
    ended = ended.values(state=state, last_error=reason, finished_at=NOW, **values, **more)
    return list(tx.execute(ended).scalars())


def rows_of_page(tx: Transaction, page_id: int) -> ColumnElement[bool]:
    alert_ids = tx.execute(select(pages.c.alert_ids).where(pages.c.id == page_id)).scalar()
    return and_(deliveries.c.alert_id.in_(alert_ids or ()), deliveries.c.page_id == page_id)


def note_contact_failed(tx: Transaction, reason: str, *which: ColumnElement[bool]) -> None:
    """The service took those rows, and then found that their address does not work."""
    contacts = select(*deliveries.c["recipient", "channel", "address"]).where(*which)
    is_theirs = tuple_(*contact_health.c["person", "channel", "address"]).in_(contacts)
    tx.execute(
        update(contact_health)
        .where(is_theirs)
        .values(
            failures=contact_health.c.failures + 1,
            failing_since=func.coalesce(contact_health.c.failing_since, NOW),
            last_error=reason,
            last_error_at=NOW,
        )
    )


def note_unreached(tx: Transaction, page_id: int, reason: str) -> None:
    """For a page that its service accepted but could not pass on, such as an unanswered call."""
    its_rows = rows_of_page(tx, page_id)
    # The report may overtake the answer to the request, which would then pass for a later success.
    in_flight = and_(its_rows, deliveries.c.lease_token == page_id)
    attempt = {"attempts": deliveries.c.attempts + 1, "last_attempt_at": NOW}
    finish(tx, DeliveryState.DELIVERED, reason, in_flight, **attempt)
    tx.execute(update(deliveries).where(its_rows).values(unreached_at=NOW, last_error=reason))


# For `finish`, where the rows may be in flight: such a send may still arrive.
ATTEMPTED_IF_LEASED = case(
    (deliveries.c.lease_token.is_(None), deliveries.c.last_attempt_at),
    else_=func.coalesce(deliveries.c.last_attempt_at, NOW),
)
