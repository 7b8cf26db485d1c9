"""Shape annotations for modules that must load without JAX, such as stored `Params`.

Importing JAX takes longer than `inspect` or `--help` do. Type checkers see jaxtyping's
own names; at run time `Float[ArrayLike, "t t"]` here is just `Any`.
"""

from typing import TYPE_CHECKING, Any

__all__ = ["ArrayLike", "Bool", "Float", "Int"]

if TYPE_CHECKING:
    from jaxtyping import ArrayLike, Bool, Float, Int
else:

    class _Unchecked:
        def __class_getitem__(cls, _: object) -> object:
            return Any

    ArrayLike, Bool, Float, Int = Any, _Unchecked, _Unchecked, _Unchecked
