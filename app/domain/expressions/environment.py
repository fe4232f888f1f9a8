"""The CEL environment: one variable, `event`, and the standard operators."""

from collections.abc import Iterable
from typing import Any

from cel_expr_python import cel
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from app.domain.matching.names import MAP_FIELDS, TEXT_FIELDS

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


def activation_of(fields: Iterable[str], values: Iterable[Any]) -> Any:
    """An event that has just these fields. A value of None is a missing label."""
    event = _EventMessage()
    for field, value in zip(fields, values, strict=True):
        group, dot, name = field.partition(".")
        if field in MAP_FIELDS:
            getattr(event, field).update(value)
        elif not dot:
            setattr(event, field, value)
        elif value is not None:
            getattr(event, group)[name] = value
    return ENVIRONMENT.Activation({"event": event})
