"""Three people and their rota: p1 and p2 take turns by the week, and p3 has the weekends."""

WEEKLY = {"people": ["p1", "p2"], "starts": "2027-01-04T09:00", "shift": "7d"}
WEEKENDS = {
    **WEEKLY,
    "people": ["p3"],
    "during": [{"days": ["sat", "sun"], "from": "00:00", "until": "24:00"}],
}
ROTA = {"name": "db", "timezone": "Europe/Paris", "layers": [WEEKLY, WEEKENDS]}


def person(name, **more):
    return {"name": name, "contacts": [{"channel": "push", "to": f"topic-of-{name}"}], **more}


def set_up_rota(world, receiver):
    world.post("/channels", {"name": "push", "kind": "ntfy", "url": receiver.url, "topic": "all"})
    for name in ("p1", "p2", "p3"):
        world.post("/people", person(name))
    world.post("/rotas", ROTA)


def on_call(world, at=None):
    return world.get("/rotas/db/on-call" + (f"?at={at}" if at else ""))
