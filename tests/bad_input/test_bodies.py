import json
from codecs import BOM_UTF8

import pytest
from hypothesis import given, settings

from app.domain.sources.kinds import SOURCE_KINDS
from app.domain.sources.kinds.ready_made import READY_MADE_KINDS
from tests.support.bodies import INPUTS, sample
from tests.support.damage import damaged

_CASES = [case["file"] for case in json.loads(sample("cases.json")) if case["accepted"]]
_LOG_LINE = {"message": "ALERT: déjà vu", "level": "error", "logger": "shop", "count": 2}


def sound_bodies(kind):
    files = [name for name in _CASES if name.startswith(f"{kind}/") and name.endswith(".json")]
    if kind in READY_MADE_KINDS:
        files = [f"{kind}/{file.name}" for file in sorted((INPUTS / kind).glob("*.json"))]
    return [json.loads(sample(name), strict=False) for name in files] or [_LOG_LINE]


@pytest.mark.parametrize("kind", SOURCE_KINDS)
def test_a_damaged_body_is_stored_and_readable_or_refused_with_a_cause(world, ops, kind, examples):
    hook = world.source(kind=kind)

    @settings(max_examples=examples(20 if kind in READY_MADE_KINDS else 60))
    @given(damaged(sound_bodies(kind)))
    def check(body):
        status, answer = hook.raw(body)
        assert status == 200 or (status == 400 and len(answer["message"]) > 20)
        for receipt in answer.get("events", ()):
            if receipt["id"]:
                assert world.get(f"/events/{receipt['id']}/explain")["event"]["id"] == receipt["id"]

    check()
    world.deliver()
    assert {delivery["state"] for delivery in world.items("/deliveries")} == {"delivered"}
    assert "could not be" not in world.dump()


SAVED = {
    "with a BOM": lambda text: BOM_UTF8 + text.encode(),
    "with CRLF": lambda text: text.replace("\n", "\r\n").encode() + b"\r\n",
    "with tabs": lambda text: b"\n" + text.replace("\n ", "\n\t").encode() + b"\n\n",
    "with escaped accents": lambda text: json.dumps(json.loads(text)).encode(),
}


@pytest.mark.parametrize("kind", SOURCE_KINDS)
def test_a_body_as_people_save_it_gives_the_clean_bodys_events(world, kind):
    def events_of(name, body):
        receipts = world.source(name, kind).receipts(body)
        shown = ("name", "status", "severity", "host", "summary", "labels", "annotations")
        events = [world.get(f"/events/{receipt['id']}") for receipt in receipts]
        return [{field: event[field] for field in shown} for event in events]

    text = json.dumps(sound_bodies(kind)[0], indent=1, ensure_ascii=False).replace("Disk", "Dísk")
    clean = events_of("clean", text.encode())

    assert clean
    for number, (way, save) in enumerate(SAVED.items()):
        assert events_of(f"saved-{number}", save(text)) == clean, way
