from concurrent.futures import ThreadPoolExecutor

from app.pipeline.committer import LARGE_REQUEST_EVENTS, MOST_OWN_TRANSACTIONS
from tests.support.waiting import eventually

BLOCKED = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'
"""


def test_a_crowded_process_asks_one_sender_to_connect_again(world, hook):
    senders = MOST_OWN_TRANSACTIONS + 1

    def post(sender):
        alerts = [{"name": f"Alert {sender} {number}"} for number in range(LARGE_REQUEST_EVENTS)]
        answer = world.app.test_client().post(hook.path, json=alerts)
        assert len(answer.json["events"]) == LARGE_REQUEST_EVENTS
        return answer.headers.get("Connection")

    with ThreadPoolExecutor(senders) as pool:

        def hold_them_all(work):
            work.execute_sql("LOCK events IN SHARE MODE", {})
            posts = pool.map(post, range(senders))
            eventually(lambda: world.sql(BLOCKED) == [(senders,)])
            return posts

        headers = list(world.runtime.run(hold_them_all))

    assert headers.count("close") == 1
    assert post("alone") is None
