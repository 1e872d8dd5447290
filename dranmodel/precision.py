"""Which device and number format to compute in."""

from contextlib import AbstractContextManager, nullcontext
from typing import Literal

import torch

from dranmodel.errors import DranError

Precision = Literal["auto", "bf16", "fp32"]


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def parse_device(device: str | torch.device) -> torch.device:
    """Reject a device on which this machine cannot allocate a tensor."""
    try:
        return torch.empty(1, device=device).device
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:  # The type depends on the backend.
        cause = str(error).partition("\n")[0]
        raise DranError(f"device is {device!r}, which torch cannot use ({cause}); omit it, or pass 'cpu'") from error


def compute_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """`auto` is bf16 only where the hardware has instructions for it: emulated, it is slower than fp32."""
    if precision != "auto":
        wanted = precision == "bf16"
    elif device.type == "cuda":
        wanted = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        wanted = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if wanted else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def without_autocast(tensor: torch.Tensor) -> AbstractContextManager:
    return nullcontext() if tensor.is_meta else torch.autocast(tensor.device.type, enabled=False)
