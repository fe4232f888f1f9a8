import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.config_files.document import SECTIONS
from app.config_files.shapes import shape_of_items, variant_for
from app.config_files.writing import to_yaml
from tests.support.damage import damaged
from tests.support.populating import populate
from tests.support.visitor import Visitor

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*/*.yaml"))
# None of these reaches outside the database.
SWEEPS = ("windows", "heartbeats", "schedules", "escalation", "expiry", "review", "retention")


def test_a_damaged_item_is_refused_by_name_or_else_works(world, receiver, examples, caplog):
    hook = world.source("probe")
    populate(world, receiver)
    admin = Visitor(world).signed_in_as("admin")
    # As the API shows them, with every default written out.
    sound = [
        {section: [{field: item[field] for field in writable(section, item)}]}
        for section in SECTIONS
        for item in world.items(f"/{section}")[:3]
    ]
    original, accepted = world.get("/config"), []

    @settings(max_examples=examples(200))
    @given(damaged(sound))
    def check(config):
        body = json.dumps({"config": config})
        headers = {"Authorization": f"Bearer {world.token}"}
        status, answer = world.send("POST", "/api/v1/config/apply", body, headers)
        if status != 200:
            assert status in (409, 422) and answer["message"]
            return
        accepted.append(config)
        hook.fire("Gated", host=str(len(body)))
        for name in SWEEPS:
            world.sweep(name)
        for section, items in config.items():
            world.get(f"/{section}")
            for item in items:
                assert admin.get(f"/{section}/{item['name']}").status_code < 500
        assert to_yaml(world.get("/config"))
        world.post("/config/apply", {"config": original, "prune": True})

    check()
    assert accepted, "every example was refused, so none was tried"
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def writable(section, item):
    return variant_for(shape_of_items(section), item.get("kind"))["properties"].keys() & item.keys()


@pytest.mark.parametrize("example", EXAMPLES[:1] + EXAMPLES[-1:], ids=lambda path: path.name)
def test_a_file_with_a_slip_of_the_keyboard_is_valid_or_names_its_line(offline, examples, example):
    text = example.read_bytes()
    slips = st.sampled_from([bytes([byte]) for byte in b"\t\n\r \"'#&*!:-[]{}|>%@0A\0\xe9"])

    @settings(max_examples=examples(100))
    @given(st.integers(0, len(text)), st.integers(0, 12), slips)
    def check(position, deleted, slip):
        Path("f.yaml").write_bytes(text[:position] + slip + text[position + deleted :])
        result = offline.run("config validate --partial f.yaml", code=None)
        assert result.exit_code == 0 or re.search(r"f\.yaml:\d+: \S", result.output), result.output

    check()
