"""A runbook named restart, and a rule named mend that runs it."""

WEB = {"namespace": "shop", "deployment": "web"}
PARAMS = {
    "namespace": {"from": "labels.namespace", "allow": ["shop"]},
    "deployment": {"from": "labels.deployment", "pattern": "[a-z0-9-]+"},
}


def step(name, *argv, **options):
    return {"name": name, "kind": "shell", "argv": list(argv), **options}


def say(name, text=None, **options):
    return step(name, "echo", text or name, **options)


def define(world, steps, **rule):
    world.post("/runbooks", {"name": "restart", "params": PARAMS, "steps": steps})
    action = {"kind": "runbook", "runbook": "restart"}
    world.post("/rules", {"name": "mend", "when": "true", "action": action, **rule})


def last_run(world):
    return world.get("/runs")["items"][0]


def states(world):
    return [one["state"] for one in last_run(world)["steps"]]
