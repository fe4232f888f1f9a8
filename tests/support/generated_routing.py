"""Random routes, inhibit rules and labels for Alertmanager, from a seeded generator."""

VALUES = {
    "team": ["db", "web", "o'hara", 'say "hi"'],
    "env": ["prod", "no", "é"],
    "severity": ["critical", "none", "Page"],
    "in": ["a.b", "aXb"],
}
PATTERNS = ["db|web", ".*", ".+", "", "p.*", r"a\.b", "(?i)page", "[^d]+"]
RECEIVERS = [f"r{number}" for number in range(8)]


def random_labels(luck):
    labels = {name: luck.choice(values) for name, values in VALUES.items() if luck.random() < 0.75}
    return {**labels, "alertname": luck.choice("ABC")}


def random_route(luck, depth=0):
    route = {"receiver": luck.choice(RECEIVERS)} if luck.random() < 0.8 or not depth else {}
    route |= _random_matchers(luck, luck.choice([0, 1, 1, 1, 2]) if depth else 0)
    if depth and luck.random() < 0.3:
        route["continue"] = True
    if luck.random() < 0.5:
        # Never empty: before 0.31, Alertmanager reads that as its parent's.
        route["group_by"] = _some_labels(luck) or ["..."]
    count = luck.randint(2, 4) if not depth else luck.randint(0, 4 - depth) * (depth < 3)
    return {**route, "routes": [random_route(luck, depth + 1) for _ in range(count)]}


def random_inhibit_rule(luck):
    return {
        **_random_matchers(luck, luck.choice([0, 1, 1, 2]), "source_"),
        **_random_matchers(luck, luck.choice([1, 1, 2]), "target_"),
        "equal": _some_labels(luck),
    }


def _some_labels(luck):
    return luck.sample(["alertname", *VALUES], luck.randint(0, 2))


def _random_matchers(luck, count, prefix=""):
    block = {}
    for label in luck.sample(list(VALUES), count):
        is_pattern = luck.random() < 0.4
        value = luck.choice(PATTERNS if is_pattern else [*VALUES[label], ""])
        if value and luck.random() < 0.3:
            block.setdefault(prefix + ("match_re" if is_pattern else "match"), {})[label] = value
            continue
        op = luck.choice(["=~", "!~"] if is_pattern else ["=", "=", "!="])
        quoted = '"{}"'.format(value.replace("\\", "\\\\").replace('"', '\\"'))
        forms = [f"{label} {op} {quoted}", f"{{{label}{op}{quoted}}}"]
        forms += [f"{label}{op}{value}"] if value.isalpha() else []
        block.setdefault(f"{prefix}matchers", []).append(luck.choice(forms))
    return block
