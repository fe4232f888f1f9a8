"""The CEL environment: one variable, `event`, and the standard operators."""

from functools import cached_property
from typing import Any

from cel_expr_python import cel
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from app.events.model import Event
from app.matching.fields import MAP_FIELDS, TEXT_FIELDS

_EVENT_TYPE = "tocsin.Event"


def _describe_event() -> FileDescriptorProto:
    # A message rather than a map, so that a misspelt field fails to compile.
    file = FileDescriptorProto(name="tocsin/event.proto", package="tocsin", syntax="proto3")
    message = file.message_type.add(name="Event")
    for number, name in enumerate(TEXT_FIELDS, start=1):
        message.field.add(name=name, number=number, type=Field.TYPE_STRING)
    for number, name in enumerate(MAP_FIELDS, start=len(TEXT_FIELDS) + 1):
        entry = message.nested_type.add(name=f"{name.title()}Entry")
        entry.options.map_entry = True
        entry.field.add(name="key", number=1, type=Field.TYPE_STRING)
        entry.field.add(name="value", number=2, type=Field.TYPE_STRING)
        message.field.add(
            name=name,
            number=number,
            label=Field.LABEL_REPEATED,
            type=Field.TYPE_MESSAGE,
            type_name=f".{_EVENT_TYPE}.{entry.name}",
        )
    return file


_POOL = descriptor_pool.Default()
_POOL.Add(_describe_event())
_EventMessage = message_factory.GetMessageClass(_POOL.FindMessageTypeByName(_EVENT_TYPE))

ENVIRONMENT = cel.NewEnv(descriptor_pool=_POOL, variables={"event": cel.Type(_EVENT_TYPE)})


class Subject:
    """An event as expressions see it. It is converted once, and only if one of them runs."""

    def __init__(self, event: Event) -> None:
        self.event = event

    @cached_property
    def activation(self) -> Any:
        fields = {name: getattr(self.event, name) for name in (*TEXT_FIELDS, *MAP_FIELDS)}
        return ENVIRONMENT.Activation({"event": _EventMessage(**fields)})
