"""Region-wise image generators. Names load on first use, so importing the package does not import torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dranmodel.api.load import load
    from dranmodel.api.masks import Masked
    from dranmodel.errors import DranError
    from dranmodel.layers.dran import DRAN
    from dranmodel.layers.rin import RIN

__version__ = "0.2.0"
__all__ = ["DRAN", "RIN", "DranError", "Masked", "load"]
_MODULES = {
    "DRAN": "layers.dran",
    "RIN": "layers.rin",
    "DranError": "errors",
    "Masked": "api.masks",
    "load": "api.load",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
