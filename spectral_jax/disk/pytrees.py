"""Any pytree as named arrays and a description in JSON, and back."""

import ast
import collections
import functools
import sys
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from spectral_jax.errors import InputError


def flatten(tree: Any) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    """A description of each leaf, and the leaves as arrays named by their paths."""
    leaves, arrays = [], {}
    for path, leaf in jax.tree.leaves_with_path(tree):
        name = jax.tree_util.keystr(path, simple=True, separator=".")
        while name in arrays or name in ("", "__metadata__"):
            name += "_"
        leaves.append({"array": name, "scalar": type(leaf) in (bool, int, float)})
        if isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(
            leaf.dtype, jax.dtypes.prng_key
        ):
            leaves[-1]["key"] = str(jax.random.key_impl(leaf))
            leaf = jax.random.key_data(leaf)
        arrays[name] = np.asarray(leaf)
        if arrays[name].dtype.kind in "OSU":
            raise InputError(
                f"cannot store {name}: a {type(leaf).__name__} is no array"
            )
    return leaves, arrays


def leaves_of(described: list[dict], arrays: Mapping[str, np.ndarray]) -> list[Any]:
    """The leaves that `flatten` was given."""

    def leaf(array: str, scalar: bool, key: str | None = None) -> Any:
        if key:
            return jax.random.wrap_key_data(jax.numpy.asarray(arrays[array]), impl=key)
        return arrays[array].item() if scalar else arrays[array]

    return [leaf(**each) for each in described]


def describe(structure: Any) -> dict[str, Any] | None:
    """A `PyTreeDef` in JSON: each node's class, static data and children."""
    if structure.node_data() is None:
        return None
    kind, static = structure.node_data()
    try:
        ast.literal_eval(repr(static))
    except (ValueError, SyntaxError) as error:
        raise InputError(
            f"cannot store a {kind.__name__}, whose static data is not plain values"
        ) from error
    return {
        "class": [kind.__module__, kind.__qualname__],
        "fields": getattr(kind, "_fields", None),
        "static": repr(static),
        "children": list(map(describe, structure.children())),
    }


def structure_of(node: dict[str, Any] | None) -> Any:
    """The `PyTreeDef` described. Its classes are looked up, and never imported."""
    if node is None:
        return jax.tree.structure(0)
    (module, name), fields = node["class"], node["fields"]
    kind: Any = type(None) if name == "NoneType" else sys.modules.get(module)
    for part in () if name == "NoneType" else name.split("."):
        kind = getattr(kind, "__dict__", {}).get(part)
    if fields is not None and getattr(kind, "_fields", None) != tuple(fields):
        kind = _named_tuple(name.rpartition(".")[2], tuple(fields))
    if not isinstance(kind, type):
        raise InputError(f"the model's module does not import {module}.{name}")
    return jax.tree_util.PyTreeDef.from_node_data_and_children(
        jax.tree_util.default_registry,
        (kind, ast.literal_eval(node["static"])),
        list(map(structure_of, node["children"])),
    )


_named_tuple = functools.cache(collections.namedtuple)
