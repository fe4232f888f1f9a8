from tests.app.alerts.test_search import pods


def test_alerts_are_found_grouped_and_acknowledged_by_matchers(cli, hook):
    hook.receipts(pods(3, "shop", summary="Disk full") + pods(1, "db"))

    assert cli("alerts list namespace=shop DISK --since 1h").count("shop/web-") == 3
    assert cli("alerts list", "summary=Disk full").count("shop/web-") == 3
    assert cli("events list --match", "pod=web-1 disk").count("shop/web-") == 1
    assert "Close the quote" in cli("alerts list", 'pod="web', code=1)

    groups = cli("alerts groups --by name,namespace")
    assert "name=Crash namespace=shop  3" in groups
    assert cli("alerts ack --match", "name=Crash namespace=shop") == "Acknowledged 3 alerts.\n"


def test_a_silence_is_shown_as_it_can_be_typed(cli, world):
    later = f"{world.at('1d'):%Y-%m-%d %H:%M}"
    typed = 'name=Crash pod=~"web-.*" labels.name="a b" disk'
    cli("silence add --for 1h --starts-at", later, typed)

    assert typed in cli("silence show 1")
    assert cli("silence end 1") == "Cancelled silence 1.\n"
