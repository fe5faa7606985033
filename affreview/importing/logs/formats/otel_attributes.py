"""A span's attributes as plain values, however its exporter wrote them."""

from typing import Any

from affreview.importing.logs.lookup import decoded, get, objects

_COLUMN = "attributes."  # in a data frame


def attributes_of(holder: Any) -> dict[str, Any]:
    """Return a span's attributes by their dotted names."""
    if not isinstance(holder, dict):
        return {}
    written = decoded(get(holder, "attributes", "span_attributes", "tags", "fields"))
    found = dict(written) if isinstance(written, dict) else _pairs(written)
    columns = {name: value for name, value in holder.items() if name.startswith(_COLUMN)}
    return found | {name.removeprefix(_COLUMN): value for name, value in columns.items()}


def unwrapped(value: Any) -> Any:
    """Unwrap an OTLP value from the object that names its type."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((kind, inner),) = value.items()
    if kind in ("arrayValue", "array_value"):
        return [unwrapped(item) for item in objects(inner, "values")]
    if kind in ("kvlistValue", "kvlist_value"):
        return _pairs(get(inner, "values"))
    return inner if kind.endswith(("Value", "_value")) else value


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    """Nest dotted names, so that `a.0.b` becomes the `b` of the first item of `a`."""
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        *way, last = name.split(".", 20)
        branch = tree
        for step in way:
            inner = branch.get(step)
            branch[step] = branch = inner if isinstance(inner, _Branch) else _Branch(_object(inner))
        if not isinstance(branch.get(last), _Branch):
            branch[last] = value
    return {name: _with_lists(value) for name, value in tree.items()}


class _Branch(dict[str, Any]):
    """An object that was made from dotted names, and so may stand for a list."""


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _with_lists(value: Any) -> Any:
    if not isinstance(value, _Branch):
        return value
    if all(name.isdecimal() for name in value):
        return [_with_lists(value[name]) for name in sorted(value, key=lambda n: (len(n), n))]
    return {name: _with_lists(inner) for name, inner in value.items()}


def _pairs(written: Any) -> dict[str, Any]:
    pairs = written if isinstance(written, list) else []
    return {
        str(pair["key"]): unwrapped(pair.get("value"))
        for pair in pairs
        if isinstance(pair, dict) and "key" in pair
    }
