"""A long list must not ask the database about each of its items."""

from sqlalchemy import event

from tests.support.runbooks import define, say

MANY = 20


def statements_added(world, path, add):
    """How many more statements the list takes once it has grown from one item to many."""

    def count():
        statements = []

        def record(*one):
            statements.append(one)

        listed = world.get(path)["items"]
        event.listen(world.runtime.database.engine, "before_cursor_execute", record)
        world.get(path)
        event.remove(world.runtime.database.engine, "before_cursor_execute", record)
        return len(listed), len(statements)

    add(0)
    items_before, before = count()
    for number in range(1, MANY):
        add(number)
    items_after, after = count()
    assert (items_before, items_after) == (1, MANY)
    return after - before


def starter_of_runs(world):
    define(world, [say("fix", require_approval=True)], daily_cap=MANY)
    hook = world.source()

    def start(number):
        hook.fire(host=f"h{number}", labels={"namespace": "shop", "deployment": f"web-{number}"})
        world.run_jobs()

    return start


def test_runs_are_listed_with_their_own_steps_in_a_fixed_number_of_statements(world):
    assert statements_added(world, "/runs", starter_of_runs(world)) == 0
    for run in world.items("/runs"):
        assert world.job(run["steps"][0]["job_id"])["run_id"] == run["id"]


def test_approvals_are_listed_in_a_fixed_number_of_statements(world):
    assert statements_added(world, "/approvals", starter_of_runs(world)) == 0
    for approval in world.items("/approvals"):
        assert approval == world.get(f"/approvals/{approval['id']}")


def test_people_are_listed_in_a_fixed_number_of_statements(world, receiver):
    world.channel(receiver)

    def add(number):
        world.post("/people", {"name": f"p{number}", "contacts": [{"channel": "ops", "to": "a"}]})

    assert statements_added(world, "/people", add) == 0
    world.post("/people/p3/test", {})
    pending = {one["name"]: one["contact_status"][0]["pending"] for one in world.items("/people")}
    assert {name for name, count in pending.items() if count} == {"p3"}
