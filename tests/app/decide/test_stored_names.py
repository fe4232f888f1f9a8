"""Some fields have a clearer name in Python than the one that releases have stored."""

import msgspec

from app.domain.alerts.model import Alert
from app.domain.events.model import decode_event, event_as_dict
from app.store.tables.alerts import alerts, sightings


def test_each_field_of_an_alert_is_stored_in_a_column():
    columns = {*alerts.c.keys(), sightings.c.expires_at.name}

    assert {field.encode_name for field in msgspec.structs.fields(Alert)} == columns


def test_an_event_keeps_its_stored_keys():
    stored = {"flip": True, "quiet": True, "not_for": "ops"}
    required = dict.fromkeys(["source", "kind", "name", "status", "severity"], "x")

    event = decode_event(msgspec.json.encode(required | stored))

    assert (event.is_state_change, event.rules_only, event.excluded_channel) == (True, True, "ops")
    assert stored.items() <= event_as_dict(event).items()
