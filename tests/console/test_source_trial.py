from tests.support.visitor import Visitor

FORM = {"kind": "generic", "mapping.name": "body.title", "mapping.labels_from": "body.tags"}


def test_a_new_sources_form_is_tried_on_a_pasted_body(world):
    body = '{"title": "<b>Disk</b>", "tags": ["team:db", 7]}'

    page = (
        Visitor(world).signed_in_as("operator").post("/trials/source", {**FORM, "tried_body": body})
    )

    for part in ("&lt;b&gt;Disk", "team=db", "labels_from: left out 7"):
        assert part in page.text


def test_it_uses_the_last_request_or_names_the_mistake(world, hook):
    visitor = Visitor(world).signed_in_as("operator")
    hook.send({"title": "Disk", "tags": "team:db"})

    assert "team=db" in visitor.post("/trials/source", {**FORM, "name": "prod"}).text
    assert "such as 41" in visitor.post("/trials/source", {**FORM, "tried_event": "x"}).text
    assert "line 1" in visitor.post("/trials/source", {**FORM, "mapping.name": "x"}).text
