"""The part of Sparkplug B's protobuf schema that carries numbers. Other fields are skipped."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A field is its name, number and type. A type in brackets is a repeated message.
MESSAGES = {
    "Payload": "timestamp 1 uint64, metrics 2 [Metric], seq 3 uint64",
    "Metric": "name 1 bytes, alias 2 uint64, timestamp 3 uint64, datatype 4 uint32, is_historical 5 bool, "
    "is_null 7 bool, properties 9 [Properties], int_value 10 uint32, long_value 11 uint64, "
    "float_value 12 float, double_value 13 double, boolean_value 14 bool, string_value 15 bytes",
    "Properties": "keys 1 [bytes], values 2 [Property]",
    "Property": "int_value 3 uint32, long_value 4 uint64, string_value 8 bytes",
}


def _payload_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", syntax="proto2")
    for name, fields in MESSAGES.items():
        message = schema.message_type.add(name=name)
        for field_name, number, kind in map(str.split, fields.split(",")):
            label = kinds.LABEL_REPEATED if kind.startswith("[") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if (kind := kind.strip("[]")) in MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, kind
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if field_name.endswith("_value"):
                field.oneof_index = 0
        if "_value" in fields:
            message.oneof_decl.add(name="value")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()
