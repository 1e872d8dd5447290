"""What must be alike on every node."""

import platform
from importlib import metadata

_PACKAGES = ("torch", "torchvision", "ray", "numpy", "pyarrow", "torchmetrics")


def versions() -> str:
    return ", ".join([f"Python {platform.python_version()}", *(f"{own} {metadata.version(own)}" for own in _PACKAGES)])
