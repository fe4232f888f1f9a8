import pytest

from app.alerts.notes import LONGEST_NOTE, MOST_NOTES


@pytest.fixture
def alert(world, hook):
    """The path of a firing alert."""
    hook.fire("Disk", host="db-1")
    return latest(world)


def latest(world):
    return f"/alerts/{world.get('/alerts?limit=1')['items'][0]['id']}"


def texts(notes):
    return [note["text"] for note in notes]


def test_a_note_is_on_the_timeline_and_in_the_audit_and_sends_nothing(world, ops, hook, alert):
    note = world.post(f"{alert}/notes", {"text": "Looking.\nIt is /var."}, expect=201)
    hook.resolve("Disk", host="db-1")
    world.post(f"{alert}/notes", {"text": "Rotated the logs."})

    fired, resolved = world.items(f"{alert}/timeline")
    assert fired["notes"] == [note]
    assert texts(resolved["notes"]) == ["Rotated the logs."]
    assert world.items("/audit?action=alert.note")[0]["actor"] == note["author"]
    assert world.queued() == ["fired", "resolved"]


def test_each_note_is_on_one_page_of_the_timeline(world, hook, alert):
    for text in "abc":
        world.post(f"{alert}/notes", {"text": text})
        hook.fire("Disk", host="db-1")

    pages = [world.get(f"{alert}/timeline?limit=1")]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(world.get(f"{alert}/timeline?limit=1&cursor={cursor}"))

    assert [texts(page["items"][0]["notes"]) for page in pages] == [[], ["c"], ["b"], ["a"]]


def test_notes_have_limits_and_need_permission(world, alert):
    for text in ("", " \n", "x" * (LONGEST_NOTE + 1), "\0"):
        world.post(f"{alert}/notes", {"text": text}, expect=422)
    world.post(f"{alert}/notes", {"text": "x"}, token=world.token_for("viewer"), expect=403)
    world.post("/alerts/999/notes", {"text": "x"}, expect=404)
    for _ in range(MOST_NOTES):
        world.post(f"{alert}/notes", {"text": "x"})

    assert "limit" in str(world.post(f"{alert}/notes", {"text": "x"}, expect=409))
    world.post(f"{alert}/acknowledge", {"note": "This still works."})


def test_a_secret_in_a_note_is_stored_nowhere(world, hook, alert):
    world.secret("DB", "correct-horse-battery")

    note = world.post(f"{alert}/notes", {"text": "Try correct-horse-battery here"})

    assert note["text"].startswith("Try ")
    assert "correct-horse-battery" not in world.dump()


def test_the_next_alert_shows_what_was_noted_before(world, hook, alert, cli):
    world.post(f"{alert}/acknowledge", {"note": "Mine."})
    # A rise ends the acknowledgement, but its note must stay.
    hook.fire("Disk", host="db-1", severity="critical")
    cli(f"alerts note {alert.split('/')[-1]} -", input="Rotated the logs.\x1b[2J\n")
    world.post(f"{alert}/close", {"note": "Done."})
    world.advance("8d")
    hook.fire("Disk", host="db-1")
    hook.resolve("Disk", host="db-1")
    hook.fire("Disk", host="db-2")
    world.post(f"{latest(world)}/notes", {"text": "Another condition."})
    world.advance("1h")
    hook.fire("Disk", host="db-1")

    history = world.get(f"{latest(world)}/history")

    assert (history["count"], history["count_in_week_before"]) == (2, 1)
    assert [one["ending"] for one in history["episodes"]] == ["resolved", "closed"]
    assert [one["kind"] for one in history["notes"]] == ["closed", "note", "acknowledged"]
    assert world.get(f"{alert}/history")["count"] == 0
    for shown in (cli(f"alerts history {latest(world).split('/')[-1]}"), cli("why Disk")):
        assert "Fired 2 times before" in shown
        assert "Mine." in shown
        assert "Rotated the logs.\\x1b[2J" in shown


def test_notes_outlive_events_and_go_with_their_alert(world, hook, alert):
    world.post(f"{alert}/notes", {"text": "Rotated the logs."})
    hook.resolve("Disk", host="db-1")

    world.advance("89d")
    world.sweep("retention")
    assert world.items(f"{alert}/timeline") == []
    assert texts(world.items(f"{alert}/notes")) == ["Rotated the logs."]
    world.advance("2d")
    world.sweep("retention")
    assert world.sql("SELECT * FROM alert_notes") == []


def test_a_command_lists_an_alerts_notes_oldest_first(world, alert, cli):
    command = f"alerts notes {alert.split('/')[-1]}"
    world.post(f"{alert}/acknowledge", {"note": "Mine."})
    world.post(f"{alert}/notes", {"text": "Rotated the logs.\x1b[2J"})

    first, second = cli(command).splitlines()

    assert first.endswith("admin (acknowledged): Mine.")
    assert "admin: Rotated the logs." in second
    assert "\x1b" not in second
