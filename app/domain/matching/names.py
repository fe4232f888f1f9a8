"""What a matcher can name. The command line loads this, so it imports nothing."""

TEXT_FIELDS = (
    "source",
    "kind",
    "name",
    "status",
    "severity",
    "host",
    "instance",
    "fingerprint",
    "summary",
)
MAP_FIELDS = ("labels", "annotations")

# A free word is kept as a matcher with this field and this operator.
ANY_TEXT = "text"
CONTAINS = "contains"


def is_field(field: str) -> bool:
    group, _, name = field.partition(".")
    return field in TEXT_FIELDS or (group in MAP_FIELDS and name != "")


def field_named(name: str) -> str:
    """`host` is Tocsin's own field, and `team` is short for `labels.team`."""
    if name == "alertname":
        return "name"
    return name if is_field(name) else f"labels.{name}"


def short_name(field: str) -> str:
    """The shortest name that means this field."""
    label = field.removeprefix("labels.")
    return label if field_named(label) == field else field
