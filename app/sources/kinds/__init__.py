"""One module for each kind of sender."""

from app.fields import ModelSchema
from app.sources.kinds.alertmanager import AlertmanagerSourceSchema
from app.sources.kinds.generic import GenericSourceSchema

SOURCE_KINDS: dict[str, type[ModelSchema]] = {
    "alertmanager": AlertmanagerSourceSchema,
    "generic": GenericSourceSchema,
}
