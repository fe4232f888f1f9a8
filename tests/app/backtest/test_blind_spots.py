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
