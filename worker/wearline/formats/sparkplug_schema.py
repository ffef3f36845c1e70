"""The part of Sparkplug B's payload that Wearline reads, declared to protobuf at import, so nothing is compiled."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

INT32, INT64, UINT64, DOUBLE, BOOLEAN = 3, 4, 8, 10, 11  # of the specification's data types
SIGNED_BITS = {1: 8, 2: 16, INT32: 32, INT64: 64}
COMPRESSED = b"SPBV1.0_COMPRESSED"  # the `uuid` of a payload whose `body` is the real one
REBIRTH = b"Node Control/Rebirth"

_VALUE = {
    "int_value": "uint32",
    "long_value": "uint64",
    "float_value": "float",
    "double_value": "double",
    "boolean_value": "bool",
    "string_value": "bytes",
}
# By field number. Text is declared as bytes, so that one name in another encoding does not cost the message.
_MESSAGES: dict[str, dict[int, tuple[str, str]]] = {
    "Payload": {
        1: ("timestamp", "uint64"),
        2: ("metrics", "Metric[]"),
        3: ("seq", "uint64"),
        4: ("uuid", "bytes"),
        5: ("body", "bytes"),
    },
    "Metric": {
        1: ("name", "bytes"),
        2: ("alias", "uint64"),
        3: ("timestamp", "uint64"),
        4: ("datatype", "uint32"),
        5: ("is_historical", "bool"),
        7: ("is_null", "bool"),
        9: ("properties", "PropertySet"),
        **dict(enumerate(_VALUE.items(), 10)),
        18: ("template_value", "Template"),
    },
    "Template": {2: ("metrics", "Metric[]"), 5: ("is_definition", "bool")},
    "PropertySet": {1: ("keys", "bytes[]"), 2: ("values", "PropertyValue[]")},
    "PropertyValue": {1: ("type", "uint32"), **dict(enumerate(_VALUE.items(), 3))},
}


def _payload_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (field_name, kind) in fields.items():
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if kind.endswith("[]") else field.LABEL_OPTIONAL
            if (kind := kind.removesuffix("[]")) in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            if field_name.endswith("_value"):
                field.oneof_index = 0
        if any(field.HasField("oneof_index") for field in message.field):
            message.oneof_decl.add(name="value")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()
