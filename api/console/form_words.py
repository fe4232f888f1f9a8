"""The console's words for fields, and for errors that were written for the API."""

import re
from collections.abc import Mapping

from app.base.errors import each_error

# By a field's path without its row numbers, or else by its name.
_LABELS = {
    "account_sid": "Account SID",
    "action.kind": "Action kind",
    "api_url": "API URL",
    "approval_ttl": "Approval stays open for",
    "approvals": "Receives approval links",
    "argv": "Command",
    "body_secrets": "Secrets in the body",
    "body_secrets.key": "Field",
    "callback_url": "Callback URL",
    "chat_id": "Chat ID",
    "confirm": "I mean to silence nearly every alert",
    "cron": "Schedule",
    "cwd": "Working folder",
    "params": "Parameters",
    "params.value.from": "From",
    "params.value.allow": "Allowed values",
    "params.value.pattern": "Or a pattern",
    "env": "Variables",
    "git": "Git URL",
    "git.ref": "Git branch or tag",
    "git.url_ref": "Secret Git URL",
    "global": "Silence everything",
    "min_severity": "Lowest severity",
    "max_alerts": "Most alerts listed",
    "op": "Operator",
    "password_ref": "Password",
    "previous_secret_ref": "Previous signing secret",
    "retry.first": "First retry after",
    "retry.max": "Longest wait between retries",
    "retry.window": "Keep retrying for",
    "secret_env": "Secret variables",
    "secret_ref": "Signing secret",
    "targets.key": "Host",
    "thread_id": "Thread ID",
    "timezone": "Time zone",
    "topic_ref": "Secret topic",
    "url_ref": "Secret URL",
}
_ENTRY_NOUNS = {
    "argv": "argument",
    "body_secrets": "secret",
    "during": "hours",
    "env": "variable",
    "on_failure": "failure step",
    "params": "parameter",
    "people": "person",
}
_EXAMPLES = {
    "action.body": '{"state": "degraded"}',
    "argv": "systemctl restart nginx",
    "body": '{"text": "{{ title }}"}',
    "cron": "30 2 * * 1-5",
    "expect_status": "200, 204",
    "inhibit": "event.name != 'NodeDown'",
    "matchers": "host=web-01",
    "prefixes": "192.168.1.0/24",
    "when": "event.labels.team == 'db' && event.severity != 'info'",
    "while_firing": "event.name == 'NodeDown'",
}
# A pattern, and what the console says for it.
_PHRASES = {
    r"Missing data for required field\.|Field may not be null\.": "This is needed.",
    r"Not a valid integer\.": "Write a whole number.",
    r"Not a valid number\.": "Write a number.",
    r"Must be greater than or equal to (\S+) and less than or equal to (\S+)\.": (
        r"Write a number from \1 to \2."
    ),
    r"Shorter than minimum length 1\.": "This cannot be empty.",
    r"Longer than maximum length (\d+)\.": r"This is too long. The limit is \1.",
    r"Length must be between (\d+) and (\d+)\.": r"Give from \1 to \2.",
    r"String does not match expected pattern\.": "This is not in the form that is expected.",
    r"Change it with PATCH, or choose": "Open it to change it, or choose",
    r', or send "global": true with "confirm": true': ", or tick “Silence everything”",
    r'[Aa]dd "confirm": true': "tick the confirmation",
    r"\. tick ": ". Tick ",
    r"or remove global\.": "or untick “Silence everything”.",
    r"Give the argv, such as .*": "Give the command, such as systemctl restart nginx.",
    r"Give either for: 30s, or until: resolved\.": "Give a time, or wait until it is resolved.",
    r"which is not declared under params": "which is not one of the parameters",
    r"^With until: ": "With “Until”, ",
    r"\bargv\b": "command",
    r"^when has no effect": "A condition has no effect",
    r"Turn off that channel's min_severity": "Set that channel's min_severity to None",
    r"; with null, only": ". With None, only",
    r"With null, each": "With no grouping, each",
    r" ?Null turns this off\.": "",
    r"\b(is|to) null\b": r"\1 None",
    r"The secret that holds the ": "The ",
    r"The secret that holds an ": "An ",
    r"^(Silence everything|It may receive approval links)\.$": "",
    r"that cron is read in": "of the schedule",
    r"`": "",
}
_ALTERNATIVES = re.compile(r"\b(Give (?:either (\w+)|this) or) (\w+)")
_FIELD_NAME = re.compile(r"(?<![\w.'\"/=-])[a-z]+(?:_[a-z]+)+\b")


def label_for(path: str) -> str:
    names = [name for name in path.split(".") if not name.isdigit()] or ["entry"]
    if label := _LABELS.get(".".join(names)) or _LABELS.get(names[-1]):
        return label
    # A row's fields stand under its heading. Those of any other object need its name.
    is_in_row = len(names) < len(path.split("."))
    shown = names[-1:] if is_in_row or names[0] == "action" else names
    words = " ".join(shown).removesuffix("_ref").replace("_", " ")
    words = re.sub(r"\b(url|tls)\b", lambda found: found[1].upper(), words)
    return "Name" if words == "key" else words[:1].upper() + words[1:]


def entry_noun_for(path: str) -> str:
    """What one row of that list is called."""
    field = path.rpartition(".")[2]
    return _ENTRY_NOUNS.get(field) or label_for(path).lower().removesuffix("s")


def example_for(field: str) -> str:
    return _EXAMPLES.get(field, "")


def in_console_words(text: str, labels: Mapping[str, str]) -> str:
    """`labels` has the label of each field that the text may name."""

    def quoted(field: str) -> str:
        return f"“{labels.get(field) or label_for(field)}”"

    def alternatives(found: re.Match[str]) -> str:
        first = f"either {quoted(found[2])}" if found[2] else "this"
        return f"Give {first} or {quoted(found[3])}"

    for pattern, replacement in _PHRASES.items():
        text = re.sub(pattern, replacement, text)
    text = _ALTERNATIVES.sub(alternatives, text)
    known = {*labels, *_LABELS}
    return _FIELD_NAME.sub(lambda name: quoted(name[0]) if name[0] in known else name[0], text)


def describe_in_console_words(errors: object) -> str:
    """Errors by field as one line, for a page that has no place beside its fields."""
    return " ".join(
        (f"{label_for('.'.join(path))}: " if path else "") + in_console_words(text, {})
        for path, text in each_error(errors)
    )
