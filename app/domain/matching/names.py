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
# Labels as Alertmanager's API shows them, each with the field that stands in for it in an alert
# that did not come from Prometheus, Alertmanager or Grafana.
ALERTMANAGER_FIELDS = {
    "alertmanager.alertname": "name",
    "alertmanager.severity": "severity",
    "alertmanager.source": "source",
    "alertmanager.host": "host",
    "alertmanager.instance": "instance",
}

# A free word is kept as a matcher with this field and this operator.
ANY_TEXT = "text"
CONTAINS = "contains"


def is_field(field: str) -> bool:
    group, _, name = field.partition(".")
    is_entry = group in MAP_FIELDS and name != ""
    return is_entry or field in TEXT_FIELDS or field in ALERTMANAGER_FIELDS


def field_named(name: str) -> str:
    """`host` is Tocsin's own field, and `team` is short for `labels.team`."""
    if name == "alertname":
        return "name"
    return name if is_field(name) else f"labels.{name}"


def short_name(field: str) -> str:
    """The shortest name that means this field."""
    label = field.removeprefix("labels.")
    return label if field_named(label) == field else field
