from tests.support.runbooks import WEB, define, say


def test_the_alerts_page_shows_the_hold_and_the_evidence_as_text(world, hook, admin):
    define(world, [say("look", "<b>3 pods</b> crash", attach=True)], hold_pages=True)
    path = f"/alerts/{hook.fire(labels=WEB)['alert_id']}"
    world.run_jobs()
    page = admin.get(path).text
    assert "No one is paged while Tocsin tries runbook restart" in page
    assert "&lt;b&gt;3 pods&lt;/b&gt; crash</pre>" in page
    world.advance("5m")
    assert "the time ran out" in admin.get(path).text


def test_only_the_form_of_a_runbooks_rule_offers_a_hold(world, admin, ops):
    define(world, [say("look")])
    world.rule()
    assert 'name="hold_pages"' in admin.get("/rules/mend").text
    assert 'name="hold_pages"' not in admin.get("/rules/route").text
