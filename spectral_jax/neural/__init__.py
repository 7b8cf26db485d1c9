"""Neural PCFGs as pure functions: `init` makes the weights, and `loss` trains them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "architecture": ["Architecture"],
        "likelihood": ["log_likelihood", "loss"],
        "networks": ["grammar", "init"],
    },
)
