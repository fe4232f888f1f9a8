from sqlalchemy import text

from app.store.db import Database
from tests.faults.relay import Relay


def test_a_proxy_whose_server_is_gone_does_not_hide_the_next_host(postgres, tmp_path):
    sockets = postgres.url.partition("host=")[2]
    with (
        Relay(tmp_path / "gone").running() as dead,
        Relay(f"{sockets}/.s.PGSQL.5432").running() as live,
    ):
        database = Database(f"postgresql://tocsin@{dead.address},{live.address}/postgres")

        assert database.run(lambda tx: tx.execute(text("SELECT 1")).scalar()) == 1
        database.engine.dispose()
