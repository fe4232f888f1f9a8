from app.base.errors import Unavailable
from tests.support.actions import shell


def test_a_job_that_fails_because_the_database_is_away_says_so(world, monkeypatch):
    def fail(*_):
        raise Unavailable("The database is not answering.")

    monkeypatch.setattr("app.jobs.worker.checkout_of", fail)
    job = world.post("/jobs", {"action": shell("true")})
    world.run_jobs()

    ended = world.get(f"/jobs/{job['id']}")
    assert ended["state"] == "failed"
    assert "database did not answer" in str(ended)
