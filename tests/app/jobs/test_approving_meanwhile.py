"""An approval that is given while its alert is being decided waits for that decision."""

from concurrent.futures import ThreadPoolExecutor

from app.pipeline import service
from tests.support.actions import shell
from tests.support.waiting import eventually

WAITING = """
    SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'
"""


def test_no_one_is_told_approved_for_a_job_that_is_being_withdrawn(world, hook, monkeypatch):
    world.job_rule(shell("true"), require_approval=True)
    hook.fire()
    write, answers = service.write, []

    with ThreadPoolExecutor(1) as pool:

        def approve_before_writing(*arguments):
            answers.append(pool.submit(world.post, "/approvals/1/approve", expect=409))
            eventually(lambda: answers[0].done() or world.sql(WAITING))
            write(*arguments)

        monkeypatch.setattr(service, "write", approve_before_writing)
        hook.resolve()

    assert "withdrawn" in answers[0].result()["message"]
