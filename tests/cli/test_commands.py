import re
from pathlib import Path

import pytest

from app.watch.monitors import workers
from tests.support.actions import shell
from tests.support.populating import populate
from tests.support.waiting import free_port
from tocsin.cli import main
from tocsin.commands import events, jobs

HOSTILE = "a\x1b]0;title\x07\x1b[2J\x9b31m\u202e\rb"


def test_configuration_is_added_changed_listed_and_removed_by_options(cli, world, receiver):
    assert "/hook/" in cli("sources add prod --kind generic --dedup-window 1m --watchdog null")
    cli(f"channel add ops --kind webhook --url {receiver.url} --group-by name --group-by host")
    cli("channels edit ops --no-enabled --min-severity null --retry '{first: 5s}'")
    cli("rules add no --when true --daily-cap 3 --action '{kind: shell, argv: [sleep, 1]}'")

    channel, rule = cli.json("channels show ops"), world.get("/rules/no")
    assert (channel["group_by"], channel["enabled"], channel["min_severity"]) == (
        ["name", "host"],
        False,
        None,
    )
    assert (rule["daily_cap"], rule["action"]["argv"]) == (3, ["sleep", "1"])
    assert re.search(r"^prod +generic +1m", cli("sources"), re.MULTILINE)
    assert cli("rules rm no") == "Deleted rule no.\n"
    assert "Did you mean prod?" in cli("sources show prd", code=5)


def test_every_list_and_every_item_can_be_shown(cli, world, receiver):
    populate(world, receiver)
    world.post("/projects", {"name": "infra", "path": "/srv/infra"})
    for name in main.list_commands(None):
        noun = main.get_command(None, name)
        if "list" not in getattr(noun, "commands", ()):
            continue
        items = cli.json(name)["items"]
        assert len(cli(name).splitlines()) == 1 + len(items) > 1, name
        if "show" in noun.commands:
            assert cli(name, "show", items[0].get("id") or items[0]["name"])
    assert re.search(r"firing +\d critical", cli("status"))


def test_the_commands_cover_every_route(world):
    """Each route has a verb of its own name under its noun, or else one listed here."""
    verbs = {"GET": "list", "POST": "add", "GET *": "show", "PATCH *": "edit", "DELETE *": "remove"}
    verbs["DELETE"] = "remove"
    others = {
        "alerts timeline": "why",
        "alerts pages": "why",
        "pages list": "why",
        "alerts notes": "alerts note",
        "reports list": "reports",
        "reports show": "reports",
        "rotas *": "rotas remove-override",
        "sources preview": "sources try",
        "jobs add": "jobs start",
        "jobs output": "jobs logs",
        "silences remove": "silences end",
        "config list": "config export",
        "config *": "config unreadable",
        "pause list": "status",
        "pause add": "pause",
        "pause remove": "resume",
        "config backtest": "backtest",
        "secrets *": "secrets set",
        "slack *": "slack link",
        "status list": "status",
        "status checkup": "doctor",
    }
    for rule in world.app.url_map.iter_rules():
        for method in rule.methods - {"HEAD", "OPTIONS"} if rule.rule.startswith("/api/v1") else ():
            noun, *rest = re.sub("<.*?>", "*", rule.rule).split("/")[3:]
            words = f"{noun} {verbs.get(' '.join([method, *rest])) or rest[-1]}"
            command = main
            for word in others.get(words, words).split():
                command = command.get_command(None, word)
                assert command is not None, words


@pytest.mark.parametrize(
    "noun", ["alerts", "events", "deliveries", "silences", "jobs", "approvals"]
)
def test_a_lists_filters_offer_the_words_that_the_api_takes(world, noun):
    """They are written out in the commands, which would start slowly if they imported them."""
    _, description = world.send("GET", "/api/openapi.json", b"", {})
    parameters = description["paths"][f"/api/v1/{noun}"]["get"]["parameters"]
    options = main.get_command(None, noun).commands["list"].params

    offered = {one.name: set(one.type.choices) for one in options if hasattr(one.type, "choices")}

    assert offered == {
        one["name"]: set(one["schema"]["enum"]) for one in parameters if "enum" in one["schema"]
    }


def test_alert_text_cannot_send_escape_codes(cli, world, hook, ops):
    event = hook.fire(HOSTILE, host=HOSTILE, summary=HOSTILE, labels={HOSTILE: HOSTILE})
    world.rule(when="event.summary != ''")
    hook.fire(HOSTILE, host=HOSTILE, summary=HOSTILE, severity="critical")
    job = world.start_job(shell("printf", "%s", HOSTILE))
    world.run_jobs()

    alert = event["alert_id"]
    for words in (
        *("alerts", "events", "audit", f"jobs show {job}", f"alerts show {alert}", f"why {alert}"),
        *(f"events explain {alert + 1}", f"events raw {alert}", f"jobs logs {job}"),
        *("alerts --json", f"alerts ack {alert}"),
    ):
        shown = re.sub(r"\x1b\[[0-9]{1,2}m", "", cli(words, color=True))
        assert shown.replace("\n", "").isprintable() and "2J" in shown, words
    assert cli.json(f"alerts show {alert}")["name"] == HOSTILE


def test_silences_take_matchers_and_a_global_one_must_be_meant(cli, world, hook):
    silence = cli.json("""silence add 'host="web-01"' 'labels.team=~db.*' --for 1h -m deploy""")
    assert hook.fire(host="web-01", labels={"team": "dba"})["outcome"] == "silenced"
    assert cli(f"silence end {silence['id']}") == f"Ended silence {silence['id']}.\n"

    assert "--yes-really" in cli("silence add --global --for 1h", code=2)
    assert "--yes-really" in cli("silence add 'name=~.*' --for 1h", code=2)
    assert "--for" in cli("silence add host=a", code=2)
    assert "covers everything" in cli("silence add --global --yes-really --for 1h")
    tomorrow = f"{world.at('1d'):%Y-%m-%d %H:%M}"
    assert cli.json("silence add host=a --for 1h --starts-at", tomorrow)["state"] == "scheduled"


def test_why_tells_the_story_from_receipt_to_each_attempt_approval_and_job(
    cli, world, hook, receiver
):
    world.channel(receiver)
    world.channel(receiver, "pager", min_severity="critical")
    world.job_rule(shell("true"), require_approval=True)
    receiver.answer = lambda received: 503 if len(receiver.attempts) == 1 else 200
    for _ in range(2):
        hook.fire(host="db")
        world.deliver()
        world.advance("3s")
    approval = world.pending_approval()["id"]
    assert cli(f"approval link {approval}").strip() == world.link_to(approval)
    cli(f"approvals approve {approval}")
    world.run_jobs()

    story = [" ".join(line.split()[2:]) for line in cli("why DiskFull --host db").splitlines()]
    assert [line.split()[0] for line in story[2:9]] == (
        [
            "awaiting_approval",
            "failed",
            "delivered",
            "duplicate",
            "approved",
            "running",
            "succeeded",
        ]
    )
    assert story[3] == "failed fired message to ops: HTTP 503"
    assert story[-1] == "pager: it receives only critical and above"


def test_why_says_when_nothing_arrived(cli, hook):
    hook.raw(b"not JSON")

    assert "source prod was refused" in cli("why DiskFull", code=5)


def test_following_events_prints_each_once_and_in_order(cli, hook, monkeypatch):
    hook.fire("First")
    bursts = iter([30, 0, 1])

    def post_instead_of_sleeping(seconds):
        if (count := next(bursts, None)) is None:
            raise KeyboardInterrupt
        hook.receipts([{"name": f"Next{number}"} for number in range(count)])

    monkeypatch.setattr(events, "time", type("Clock", (), {"sleep": post_instead_of_sleeping}))
    lines = cli.run("events --follow --json", code=1).stdout.split("\n")
    assert [int(re.search(r'"id": (\d+)', line)[1]) for line in lines if line] == list(range(1, 33))


def test_following_a_job_ends_with_its_result(cli, world, monkeypatch):
    monkeypatch.setattr(jobs, "time", type("Clock", (), {"sleep": lambda _: world.run_jobs()}))

    assert cli("jobs start --follow -- echo mended").endswith("mended\n")
    assert "ended as failed" in cli("jobs start -f -- false", code=1)


def test_doctor_names_what_each_worker_lacks_and_the_remedy(cli, world):
    world.post("/channels", {"name": "chat", "kind": "slack", "url_ref": "TOCSIN_SECRET_CHAT"})
    world.job_rule(shell("no-such-program"))
    world.runtime.run(lambda work: workers.beat(work, ["deliveries", "jobs"]))

    report = cli("doctor", code=1)
    assert "channel chat needs TOCSIN_SECRET_CHAT, which the deliveries worker on" in report
    assert "rule fix needs no-such-program" in report
    assert "Run `tocsin worker --queue sweeps`" in report and "correct TOCSIN_REDIS_URL" in report


def test_each_failure_has_its_exit_code_and_no_traceback(cli, world, hook):
    alert = hook.fire()["alert_id"]
    cli(f"alerts close {alert}")
    assert "already resolved" in cli(f"alerts close {alert}", code=6)
    assert "Write a duration" in cli("heartbeats add a --period soon", code=1)
    assert "Did you mean alerts?" in cli("alrets", code=2)

    cli.environment["TOCSIN_TOKEN"] = "wrong\né"
    assert "unknown or was revoked" in cli("alerts", code=4)
    cli.environment["TOCSIN_URL"] = f"http://127.0.0.1:{free_port()}"
    assert "does not answer" in cli("alerts", code=3)
    assert "problem  API" in cli("doctor", code=3)


def test_the_local_token_never_goes_to_another_server(offline, receiver):
    assert "tocsin up" in offline("alerts", code=3)
    Path("instance.json").write_text('{"url": "http://127.0.0.1:9", "secrets_dir": "."}')
    Path("admin.token").write_text("local")
    offline.environment["TOCSIN_URL"] = receiver.url

    assert "Set TOCSIN_TOKEN" in offline("alerts", code=4)
    assert receiver.attempts == []


@pytest.mark.parametrize(
    ("typed", "offered"), [("sil", "silences"), ("channels te", "test"), ("channels test o", "ops")]
)
def test_a_shell_completes_commands_and_names(cli, ops, typed, offered):
    assert "_TOCSIN_COMPLETE" in cli("completion bash")
    words = {"COMP_WORDS": f"tocsin {typed}", "COMP_CWORD": str(len(typed.split()))}
    cli.environment |= {"_TOCSIN_COMPLETE": "bash_complete", **words}

    assert cli("") == f"plain,{offered}\n"
