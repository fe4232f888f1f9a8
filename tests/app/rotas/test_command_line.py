import pytest

from tests.support.command_line import write

FILE = """
    channels:
      - {name: gateway, kind: webhook, url_ref: TOCSIN_SECRET_GATEWAY}
    people:
      - name: p1
        contacts: [{channel: gateway, to: +15550100, after: 5m}]
    rotas:
      - name: nights
        layers:
          - people: [p1]
            starts: 2027-01-04 09:00
            shift: 12h
            during: [{days: [mon], from: 22:00, until: 06:00}]
"""


def test_a_file_is_validated_without_a_server(offline):
    assert "1 person, 1 rota" in offline("config validate", write("a.yaml", FILE))
    problem = offline("config validate", write("a.yaml", FILE.replace("l: gate", "l: gat")), code=1)
    assert "a.yaml:5: person p1: contacts.0.channel: gatway does not exist" in problem


def test_an_export_applies_without_changes(cli):
    cli("config apply", write("a.yaml", FILE))

    exported = cli.run("config export").stdout

    assert "+15550100" in exported
    assert "No changes" in cli("config diff --exit-code", write("b.yaml", exported))


@pytest.mark.usefixtures("db")
def test_a_day_on_call(cli):
    assert "Added person p4" in cli("people add p4 --timezone Asia/Tokyo")
    cli("people contacts p4 --set '[{channel: push, to: 0123, after: 1m}]'")
    assert "1m: push 0123" in cli("people")
    assert "p1 is on call for db, layer 1, until" in cli("rotas on-call db")
    assert "no one is on call" in cli("rotas on-call db --at 2026-01-01")

    assert "Override 1 puts p4 on call" in cli("rotas override db p4 --for 2h -m Dentist")

    assert "p4" in cli("rotas")
    assert "Dentist" in cli("rotas overrides db")
    assert "override by admin" in cli("people shifts p4")
    assert [one["person"] for one in cli.json("rotas shifts db")["items"][:3]] == ["p4", "p1", "p3"]
    cli("rotas remove-override db 1")
    assert cli.json("rotas on-call db")["people"] == ["p1"]
    assert "/calendar/tocsin_" in cli("people feed p4")
    assert "is off" in cli("people feed p4 --off")
