from tests.support.command_line import write

CONFIG = """
sources:
  - {name: prod, kind: generic, mapping: {name: body.title}, dedup_window: 1m}
heartbeats:
  - {name: backup, period: 1h}
channels:
  - {name: chat, kind: slack, url_ref: TOCSIN_SECRET_CHAT}
"""


def test_a_backtest_names_the_changes_that_it_cannot_replay(cli, world, hook):
    write("new.yaml", CONFIG)

    printed = cli("backtest new.yaml --since 1h")

    assert "Not replayed: the mapping of source prod, heartbeat backup." in printed


def test_a_change_that_it_cannot_replay_does_not_pass_as_no_difference(cli):
    write("new.yaml", "heartbeats: [{name: backup, period: 1h}]")
    cli("backtest new.yaml --since 1h --exit-code", code=7)

    cli("config apply new.yaml")
    cli("backtest new.yaml --since 1h --exit-code", code=0)
