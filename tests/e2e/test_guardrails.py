from concurrent.futures import ThreadPoolExecutor

from tests.support.waiting import eventually


def test_a_cap_holds_exactly_under_racing_clients_and_a_restart(new_instance, receiver):
    instance = new_instance().start()
    instance.channel(receiver, "ops", min_severity=None)
    instance.channel(receiver, "pager", min_severity="critical")
    instance.rule(daily_cap=5)
    hook = instance.source()

    def race(round_name):
        def client(number):
            return [hook.outcomes({"name": f"{round_name}-{number}-{n}"})[0] for n in range(10)]

        with ThreadPoolExecutor(16) as pool:
            return [outcome for outcomes in pool.map(client, range(16)) for outcome in outcomes]

    outcomes = race("before")
    instance.kill_everything()
    instance.start()
    outcomes += race("after")

    assert (outcomes.count("notified"), outcomes.count("capped")) == (5, 315)
    eventually(lambda: instance.count("/deliveries?state=pending") == 0)
    # The kill may repeat a message, under the same id.
    received = {one.id: (one.path, one.news[1]) for one in receiver.accepted}
    assert [path for path, _ in received.values()].count("/ops") == 5
    assert [name for path, name in received.values() if path == "/pager"] == ["DailyCapReached"]
