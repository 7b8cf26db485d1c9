"""The largest requests that are served. Others are refused before any allocation."""

from spectral_jax.errors import InputError

_LIMITS = {
    "free parameters to check": 2_000,
    "free parameters to estimate": 2_500,
    "operations for one Jacobian": 50_000_000_000,
    "entries of the Jacobian": 50_000_000,
    "moments": 2_000_000,
    "rows of the mixing matrix": 2_200,
    "states to put in every order": 8,
}


def check(count: int, what: str, fewer: str) -> None:
    """Raises `InputError` if there are too many of something."""
    if count > (limit := _LIMITS[what]):
        raise InputError(f"{count:,} {what}: the limit is {limit:,}; use fewer {fewer}")
