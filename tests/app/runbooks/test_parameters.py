"""No text that a sender writes can change the shape of a command."""

import random
import shlex
import string
import subprocess

import pytest
from marshmallow import ValidationError

from app.base.fields import describe_errors
from app.domain.config.kinds import RUNBOOK
from app.domain.events.model import Event
from app.domain.runbooks.parameters import DoesNotFit
from tests.support.runbooks import PARAMS, say, step

PATTERNS = [
    ".*",
    "(?s).+",
    r"\S+",
    r"\w+",
    "[a-z0-9-]+",
    "web|.*",
    "^a.*$",
    "(?m)^[a-z]+$",
    "(?i)k+",
]
PIECES = [
    *string.punctuation,
    *" \t\n\r\x1b\x7f\u00a0\u2028\u202e\u212a\u0661\uff1bé",
    *("--help", "-o", "..", "$(id)", "`id`", "&&", "{{ value }}", "{{ other }}", r"\1", "%0a"),
]
WORDS = ["web", "a", "k", "0", "api-7", "x.y_z", "A"]
SCRIPT = "printf '<%s>' first {{ value }} \"{{ value }}\" 'x{{ value }}y' last"


def runbook(parameter, *steps):
    params = {"value": {"from": "labels.value", **parameter}}
    return RUNBOOK.load({"name": "r", "params": params, "steps": list(steps)})


def action_for(book, value):
    event = Event(
        source="s",
        kind="generic",
        name="A",
        status="firing",
        severity="info",
        fingerprint="f",
        labels={"value": value},
    )
    return book.plan_for(event).steps[0].action


def values(seed, count):
    chance = random.Random(seed)
    for _ in range(count):
        length = chance.randint(0, 4)
        yield "".join(chance.choice(chance.choice([PIECES, WORDS, WORDS])) for _ in range(length))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_no_value_that_passes_by_pattern_changes_a_commands_shape(pattern):
    book = runbook({"pattern": pattern}, step("s", "sh", "-c", SCRIPT, "{{ value }}"))
    passed, refused = {}, 0
    for value in values(pattern, 3000):
        try:
            argv = action_for(book, value).argv
        except DoesNotFit:
            refused += 1
            continue
        assert (argv[:2], argv[3:]) == (["sh", "-c"], [value])
        assert not value.startswith(("-", "."))
        words = ["printf", "<%s>", "first", value, value, f"x{value}y", "last"]
        assert shlex.split(argv[2]) == words
        passed[value] = argv[2]
    assert passed and refused

    # A real shell parses each one again, as `sh -c` and ssh do.
    printed = subprocess.run(
        ["sh"], input="\n".join(passed.values()), capture_output=True, text=True
    )
    assert printed.stdout == "".join(f"<first><{one}><{one}><x{one}y><last>" for one in passed)


def test_a_listed_value_stays_one_argument_and_is_not_filled_in_again():
    listed = sorted({value for value in values("listed", 400) if value})
    book = runbook({"allow": listed[::2]}, step("s", "echo", "{{ value }}", "end"))

    for value in listed[::2]:
        assert action_for(book, value).argv == ["echo", value, "end"]
    for value in listed[1::2]:
        with pytest.raises(DoesNotFit, match="not among its allowed values"):
            action_for(book, value)


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ("", "which the alert lacks"),
        ("web\n", "does not match"),
        ("webX", "does not match"),
        ("-rf", "must be listed under allow"),
        ("a" * 254, "longer than 253"),
    ],
)
def test_a_value_must_match_in_full(value, why):
    with pytest.raises(DoesNotFit, match=why):
        action_for(runbook({"pattern": "[a-z-]+"}, say("s", "{{ value }}")), value)


PLAYBOOK = {"name": "s", "kind": "playbook", "project": "p", "playbook": "a.yml", "limit": "all"}


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        (step("s", "/bin/{{ namespace }}"), "steps.0.argv: A parameter cannot fill the program"),
        (say("s", env={"PATH": "{{ namespace }}"}), "cannot fill PATH"),
        (say("s", env={"{{ namespace }}": "a"}), "but not its name"),
        (say("s", cwd="/{{ namespace }}"), "steps.0.cwd: A parameter cannot go here"),
        (say("s", secret_env={"A": "TOCSIN_SECRET_{{ namespace }}"}), "cannot go here"),
        ({**PLAYBOOK, "limit": "{{ namespace }}"}, "steps.0.limit: A parameter cannot go here"),
        ({**PLAYBOOK, "playbook": "{{ namespace }}"}, "cannot go here"),
        ({**PLAYBOOK, "limit": None}, "which hosts"),
        (say("s", "{{ namespac }}"), "not declared under params. Did you mean namespace"),
        (say("s", "{{ labels.pod }}"), "not declared"),
        (say("s", "{{ namespace | upper }}"), "Write it as {{ namespace }}"),
        (say("s", "{{ deployment }}", env={"A": "{{namespace[:3]}}"}), "no filters"),
        (say("s", on_failure=[say("s")]), "Two steps are named s"),
        (say("s", on_failure=[step("t", "{{ namespace }}")]), "steps.0.on_failure.0.argv"),
        (say("s", on_failure=[say("t", on_failure=[say("u")])]), "cannot have its own"),
        ({"name": "s", "kind": "wait"}, "Give either for"),
        ({"name": "s", "kind": "runbook", "runbook": "r"}, "Must be one of"),
        ({"name": "s", "kind": "shell"}, "Give the argv"),
        ("echo", "Give an object"),
    ],
)
def test_a_step_is_refused_with_the_cause(written, problem):
    with pytest.raises(ValidationError) as refusal:
        RUNBOOK.load({"name": "r", "params": PARAMS, "steps": [written]})
    assert problem in describe_errors(refusal.value.messages)


def test_a_go_template_is_not_a_parameter():
    template = "{{if .Up}}{{.Name}}{{else}}down{{end}}"
    assert action_for(runbook({"allow": ["a"]}, say("s", template)), "a").argv[1] == template
