"""Crashing pods, as a generic source reports them."""


def pods(hook, numbers, status="firing", namespace="shop", **labels):
    return hook.receipts(
        [
            {
                "name": "Crashing",
                "status": status,
                "severity": "critical",
                "summary": "It crashes.",
                "instance": "10.42.0.9:8080",
                "fingerprint": f"{namespace} {number}",
                "labels": {"namespace": namespace, "pod": f"api-{number}", **labels},
            }
            for number in numbers
        ]
    )


def deliver(world, rounds=2, step="1m"):
    """Lets waits and rate limits pass, and sends what becomes due."""
    for _ in range(rounds):
        world.advance(step)
        world.deliver()
