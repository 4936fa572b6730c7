"""Conversion between dataclasses and the TOML or JSON that stores them, with validation.

A field is stored under its `Key` or, without one, under its name. ``tests/stored`` pins every released key. msgspec
can rename only the fields of its own `Struct`, whereas the public settings must remain plain dataclasses.
"""

import math
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

_TYPE_DESCRIPTIONS = {bool: "true or false", int: "an integer", float: "a number", str: "a string"}


@dataclass(frozen=True)
class Range:
    """Annotates a numeric field with its inclusive limits."""

    minimum: float
    maximum: float


@dataclass(frozen=True)
class Key:
    """Annotates a field with its key in files, recipes and JSON output: ``Annotated[int, Key("cells")]``."""

    name: str


@dataclass(frozen=True)
class StoredDefault:
    """Annotates a field with its value in files written before its key existed, where that is not the default."""

    value: object


@cache
def _get_field_types(schema: type) -> dict[str, Any]:
    return get_type_hints(schema, include_extras=True)


@cache
def get_field_names(schema: type) -> dict[str, str]:
    """Return the field name for each key of a dataclass or named tuple, in declaration order."""
    return {
        next((item.name for item in getattr(hint, "__metadata__", ()) if isinstance(item, Key)), name): name
        for name, hint in _get_field_types(schema).items()
    }


def to_dict(instance: Any) -> dict[str, Any]:
    """Like `dataclasses.asdict`, but with the stored keys. A named tuple is accepted at the top level."""
    return {key: _to_builtin(getattr(instance, name)) for key, name in get_field_names(instance.__class__).items()}


def _to_builtin(value: Any) -> Any:
    if is_dataclass(value):
        return to_dict(value)
    if isinstance(value, list | tuple):
        return [_to_builtin(item) for item in value]
    if isinstance(value, dict):
        return {key: _to_builtin(item) for key, item in value.items()}
    return value


def from_dict[Schema](schema: type[Schema], values: Any, key_path: str = "") -> Schema:
    """The inverse of `to_dict`. A ValueError names the invalid key, prefixed by `key_path`, and its valid values."""
    arguments = _get_stored_defaults(schema) | convert_fields(schema, values, key_path)
    if missing_keys := _find_missing_keys(schema, arguments):
        raise ValueError(f"{key_path or 'the file'} is missing the keys {', '.join(missing_keys)}")
    return schema(**arguments)


def _get_stored_defaults(schema: type) -> dict[str, Any]:
    return {
        name: item.value
        for name, hint in _get_field_types(schema).items()
        for item in getattr(hint, "__metadata__", ())
        if isinstance(item, StoredDefault)
    }


def _find_missing_keys(schema: type, arguments: Mapping[str, Any]) -> list[str]:
    required = {field.name for field in fields(schema) if field.default is MISSING and field.default_factory is MISSING}
    return [key for key, name in get_field_names(schema).items() if name in required and name not in arguments]


def convert_fields(schema: type, values: Any, key_path: str = "") -> dict[str, Any]:
    """Validate and convert a subset of a dataclass's keys. The result is indexed by field name."""
    if not isinstance(values, Mapping):
        raise ValueError(f"{key_path or 'the file'} must be a table, got {values!r}")
    names, types = get_field_names(schema), _get_field_types(schema)
    prefix = f"{key_path}." if key_path else ""
    if unknown_keys := [key for key in values if key not in names]:
        raise ValueError(f"unknown key {prefix}{unknown_keys[0]}; choose from {', '.join(names)}")
    return {names[key]: _convert_value(types[names[key]], value, prefix + key) for key, value in values.items()}


def _convert_tagged_union(schemas: tuple[Any, ...], values: Any, key_path: str) -> Any:
    """Return an instance of the dataclass that the key ``kind`` selects."""
    kind = values.get("kind") if isinstance(values, Mapping) else None
    for schema in schemas:
        if schema.kind == kind:
            arguments = convert_fields(schema, values, key_path)
            try:
                return schema(**arguments)
            except ValueError as error:
                raise ValueError(f"{key_path}: {error}") from error
    kinds = ", ".join(repr(schema.kind) for schema in schemas)
    raise ValueError(f"{key_path}.kind must be one of {kinds}, got {kind!r}")


def _convert_value(hint: Any, value: Any, key_path: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        if NoneType not in arguments:
            return _convert_tagged_union(arguments, value, key_path)
        return None if value is None else _convert_value(arguments[0], value, key_path)
    if origin is Annotated:
        converted = _convert_value(arguments[0], value, key_path)
        for limits in arguments[1:]:
            if isinstance(limits, Range) and value is not None and not limits.minimum <= value <= limits.maximum:
                raise ValueError(f"{key_path} must be from {limits.minimum:g} to {limits.maximum:g}, got {value!r}")
        return converted
    if origin is Literal:
        if not any(value == choice and type(value) is type(choice) for choice in arguments):
            raise ValueError(f"{key_path} must be one of {', '.join(map(repr, arguments))}, got {value!r}")
        return value
    if origin is tuple:
        if not isinstance(value, list | tuple):
            raise ValueError(f"{key_path} must be a list, got {value!r}")
        return tuple(_convert_value(arguments[0], item, f"{key_path}[{index}]") for index, item in enumerate(value))
    if isinstance(hint, type) and is_dataclass(hint):
        return from_dict(hint, value, key_path)
    if hint is float and type(value) in (int, float) and not math.isnan(value):
        return float(value)
    if hint is float or type(value) is not hint:
        raise ValueError(f"{key_path} must be {_TYPE_DESCRIPTIONS[hint]}, got {value!r}")
    return value
