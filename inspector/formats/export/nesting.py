"""The tuples, lists and dicts around an exported program's arguments and results, which its graph has flat."""

import json
from collections.abc import Iterator
from typing import Any

from inspector.formats.export.encoding import Json
from inspector.formats.export.frames import Frame, common_type
from inspector.ir import types
from inspector.ir.graph import Value

_DICTS = ("builtins.dict", "collections.OrderedDict", "torch.fx.immutable_collections.immutable_dict")
_LISTS = ("builtins.list", "torch.fx.immutable_collections.immutable_list")


def tree_of(spec: str) -> Json:
    _version, tree = json.loads(spec)
    return tree


def flat_values(value: Any, tree: Json) -> list[Any]:
    if tree["type"] is None:
        return [value]
    items = [value[key] for key in json.loads(tree["context"])] if tree["type"] in _DICTS else value
    return [leaf for item, inner in zip(items, tree["children_spec"], strict=True) for leaf in flat_values(item, inner)]


def nested(frame: Frame, tree: Json, leaves: Iterator[Value], fields: Json) -> Value:
    """Put results back in their containers. A class of the user's becomes a tuple; `fields` has named tuples' names."""
    if tree["type"] is None:
        leaf = next(leaves, None)
        if leaf is None:
            raise ValueError("it has fewer results than its signature says")
        return leaf
    items = [nested(frame, inner, leaves, fields) for inner in tree["children_spec"]]
    if tree["type"] in _LISTS:
        return frame.editor.insert("prim::ListConstruct", items, [types.ListType(common_type(items))]).output
    keys = json.loads(tree["context"]) if tree["type"] in _DICTS else None
    if keys and {type(key) for key in keys} in ({str}, {int}):
        pairs = [part for key, item in zip(keys, items, strict=True) for part in (frame.constant(key), item)]
        return frame.editor.insert(
            "prim::DictConstruct", pairs, [types.DictType(pairs[0].type, common_type(items))]
        ).output
    names = fields.get(str(tree["context"]), {}).get("field_names", ())
    is_named = items and len(names) == len(items) and all(name.isidentifier() for name in names)
    type_ = types.TupleType(tuple(types.unshaped(item.type) for item in items), tuple(names) if is_named else None)
    return frame.editor.insert("prim::TupleConstruct", items, [type_]).output
