"""Grammar induction and spectral parsing in JAX.

The names in `__init__.pyi` are imported on first use, and so are subpackages. Each
installed model is an attribute too, such as `spectral_jax.dmv_ccm`.
"""

import importlib.util

import lazy_loader

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in __all__:
        return _public(name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("spectral-jax")
    if not name.startswith("_"):
        if importlib.util.find_spec(f"{__name__}.{name}"):
            return importlib.import_module(f"{__name__}.{name}")
        models = importlib.import_module(f"{__name__}.models")
        for spelled in {name, name.replace("_", "-")} & models.registry().keys():
            return models.module(spelled)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
