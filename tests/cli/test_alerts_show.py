def test_it_says_who_was_notified_as_why_does(cli, world, hook, ops):
    alert_id = hook.fire()["alert_id"]
    world.deliver()

    shown = cli(f"alerts show {alert_id}")

    assert "Who was notified:\n  delivered  ops\n" in shown
    assert "channel=" not in shown
