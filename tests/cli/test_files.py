import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from api.config_schema import config_schema
from app.config_files.loading import ConfigFiles
from app.config_files.reading import parse_documents
from app.config_files.shapes import file_shape
from app.config_files.writing import to_yaml
from tests.support.command_line import write

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").iterdir())

CLEAN = """\
rules:
  - name: "2024"
    description: "Arrêt prévu"
    when: "true"
    "on": resolved
    stop: false
    daily_cap: 5
    action: {kind: shell, argv: ["sleep", "1.10", "no", "010"]}
windows:
  - {name: late, cron: "0 1 * * *", until: "06:30", matchers: [{field: labels.land, value: "NO"}]}
"""
AS_TYPED = """\
---
x-action: &action
  kind: shell
rules:
- name: 2024   # a year
  description: Arrêt prévu
  when: true
  on: resolved
  stop: no
  cooldown:
  daily_cap: "5"
  action:
    <<: *action
    argv: [sleep, 1.10, no, 010]
channels:
---
windows:
- {name: late, cron: 0 1 * * *, until: 06:30, matchers: [{field: labels.land, value: NO}]}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, encoding, line_end):
    (tmp_path / "clean.yaml").write_text(CLEAN)
    (tmp_path / "typed.yaml").write_bytes(AS_TYPED.replace("\n", line_end).encode(encoding))

    clean, typed = (
        ConfigFiles([tmp_path / name]).sections for name in ("clean.yaml", "typed.yaml")
    )
    assert typed == {**clean, "channels": []}
    assert clean == yaml.safe_load(CLEAN)


def test_validate_names_file_line_cause_and_the_nearest_spelling(offline):
    write("conf/channels.yml", "channels:\n  - {name: chat, kind: slakc}\n")
    write("conf/.hidden/old.yaml", "not: read")
    write(
        "conf/rules/db.yaml",
        """
        rules:
          - name: db
            when: event.severty == 'critical'
            action: {kind: notify, channels: [chat]}
          - name: web
            when: "true"
            action: {kind: notify, channels: [chat]}
            coldown: 5m
            mode: Shadow
        hartbeats: []
        """,
    )

    lines = offline("config validate conf", code=1).removeprefix("Error: ").splitlines()
    expected = {
        "conf/channels.yml:2: channel chat: kind: ": "Did you mean slack?",
        "conf/rules/db.yaml:3: rule db: when: ": "Did you mean event.severity?",
        "conf/rules/db.yaml:8: rule web: coldown: ": "Did you mean cooldown?",
        "conf/rules/db.yaml:9: rule web: mode: ": "Did you mean shadow?",
        "conf/rules/db.yaml:10: hartbeats: ": "Did you mean heartbeats?",
    }
    assert len(lines) == len(expected)
    for start, advice in expected.items():
        assert any(line.startswith(start) and advice in line for line in lines), start


def test_a_name_must_exist_unless_the_files_are_only_a_part(offline):
    write(
        "a.yaml", "rules:\n- name: r\n  when: true\n  action:\n    kind: notify\n    channels: [op]"
    )
    write("b.yaml", "channels: [{name: ops, kind: slack, url_ref: TOCSIN_SECRET_X}]")

    assert "a.yaml:6: rule r: action.channels: op does not exist. Did you mean ops?" in offline(
        "config validate a.yaml b.yaml", code=1
    )
    assert offline("config validate a.yaml --partial") == "Valid: 1 rule.\n"
    write("c.yaml", "channels: [{name: ops, kind: slack, url_ref: TOCSIN_SECRET_Y}]")
    assert "c.yaml:1: channel ops: name: ops is defined twice" in offline(
        "config validate .", code=1
    )


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"rules:\n\t- name: a", "f.yaml:2: Not YAML"),
        (b"rules:\n\t- name: a", "not tabs"),
        (b"rules: []\nrules: []", "f.yaml:2: rules is already given on line 1"),
        (b"rules:\n  - description: caf\xe9 noir\n", "f.yaml:2: invalid"),
        (b"rules:\n  - when: !has(event.labels.x)\n", "Put the value in quotes"),
        (b"rules:\n  name: a", "f.yaml:1: rules: Give a list"),
        (b"- name: a", "Begin with a section"),
        (b"# nothing yet\n", "no configuration here"),
        (b"rules: " + b"[" * 500, "nested too deeply"),
        (b"rules: &a [*a]", "lead back to themselves"),
        (b"x-a: &a {<<: *a}", "merged at most"),
        (b"rules: [7]", "Give an object"),
        (b"#" * 9_000_000, "larger than 8 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_gets_its_cause(offline, content, problem):
    Path("f.yaml").write_bytes(content)

    assert problem in offline("config validate f.yaml", code=1)


@given(
    st.text(max_size=30) | st.sampled_from(["no", "~", "06:00", "1e3", " a\n b\n\n", "\x85", "<<"])
)
def test_any_text_survives_writing_and_reading(text):
    document = {"rules": [{"description": text, "sources": [text], "targets": {text: [text]}}]}

    assert parse_documents(to_yaml(document).encode(), file_shape())[0].value == document


def test_the_published_schema_is_current(offline, world):
    """Renew it with: python -m api.config_schema > app/config_files/config.schema.json"""
    assert json.loads(offline("config schema")) == config_schema()
    assert world.send("GET", "/api/config.schema.json", b"", {})[1] == config_schema()
    Draft202012Validator.check_schema(config_schema())
    assert not Draft202012Validator(config_schema()).is_valid({"rules": [{"name": "a", "wen": ""}]})


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_fits_the_schema_and_passes_its_tests(offline, example):
    files = ConfigFiles([example])
    Draft202012Validator(config_schema()).validate({**files.sections, "tests": files.tests})

    assert offline.json("config validate", example)["warnings"] == []
    assert offline("config test", example).endswith(f"{len(files.tests)} passed, 0 failed.\n")
