from pathlib import Path

import pytest

from api.console.editing import EDITABLE
from api.console.forms import Form
from app.access.roles import SYSTEM
from app.config_files.document import SECTIONS
from tests.support.actions import shell
from tests.support.visitor import Visitor

EXAMPLES = Path(__file__).parents[2] / "examples"


def shown(world, section, name):
    """The form's inputs, as its page fills them in."""
    spec, version = SECTIONS[section].editable(world.runtime, SYSTEM, name)
    form = Form(section, {}, {})
    form.show(spec, version)
    return form.texts


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*/")), ids=lambda path: path.name)
def test_every_value_survives_its_controls(world, cli, admin, example):
    world.secret("PROD_HOOK", "a hook token of enough characters")
    cli("config apply", example)
    world.job_rule(shell("sh", "-c", "echo one\necho two", "", " no "), when="true")
    before = world.get("/config")

    for section in EDITABLE:
        for item in world.items(f"/{section}"):
            path = f"/{section}/{item['name']}"
            assert item["name"] in admin.text(path)
            # Without `shown`, every input counts as edited and is read back.
            texts = shown(world, section, item["name"]) | {"shown": ""}
            assert admin.post(path, texts).location == path
    assert world.get("/config") == before


def test_a_mistake_is_shown_at_its_field_and_keeps_what_was_typed(world, admin, ops):
    fields = {"name": "route", "when": "event.nmae == 'x'", "action.channels": "ops"}

    page = admin.post("/new/rules", fields)
    assert page.status_code == 422
    assert 'name="when" aria-describedby="field-when-help" aria-invalid=true' in page.text
    assert "event.nmae ==" in page.text
    assert world.items("/rules") == []


def test_an_edit_does_not_overwrite_one_made_meanwhile(world, admin, ops):
    world.rule()
    form = shown(world, "rules", "route")
    world.patch("/rules/route", {"cooldown": "5m"})

    assert admin.post("/rules/route", {**form, "when": "false"}).status_code == 422
    assert world.get("/rules/route")["when"] == "true"


def test_an_operator_cannot_write_a_rule_that_runs_a_job(world):
    operator = Visitor(world).signed_in_as("operator")
    fields = {"name": "fix", "when": "true", "action.kind": "shell", "action.argv": "true"}

    assert operator.post("/new/rules", fields).status_code == 403
    assert world.items("/rules") == []


def test_a_command_with_a_shells_operator_is_refused_unless_that_is_quoted(world, admin):
    fields = {"name": "fix", "when": "true", "action.kind": "shell"}
    for command in ("rm lock && touch done", "ps | wc", "date > log", "a 2>&1", "rm lock; ls"):
        answer = admin.post("/new/rules", {**fields, "action.argv": command})
        assert "No shell reads this line" in answer.text, command

    admin.post("/new/rules", {**fields, "action.argv": r"""x '|' \; "a \" > b" -e'c && d' a=1&b"""})

    argv = ["x", "|", ";", 'a " > b', "-ec && d", "a=1&b"]
    assert world.get("/rules/fix")["action"]["argv"] == argv


def test_a_silence_starts_in_the_browsers_time_zone(world, admin):
    local = f"{world.at('48h'):%Y-%m-%d}T09:00"
    admin.post(
        "/new/silence", {"matchers": "host=a", "for": "1h", "starts_at": local, "offset": "+02:00"}
    )

    assert "T07:00:00" in world.items("/silences")[0]["starts_at"]


@pytest.mark.parametrize("matchers", ["", "host=~.*"])
def test_silencing_everything_must_be_meant(world, admin, matchers):
    fields = {"matchers": matchers, "for": "1h"}

    assert admin.post("/new/silence", fields).status_code == 422
    assert admin.post("/new/silence", {**fields, "everything": "on"}).status_code == 303


def test_a_wrong_matcher_is_quoted(admin):
    fields = {"name": "w", "cron": "0 3 * * *", "for": "1h", "matchers": "host=a\nname=~("}

    assert "“name=~&#34;(&#34;”: Cannot use this" in admin.post("/new/windows", fields).text
