"""Between the browser's drawing surface and masks."""

import html
from typing import Any

import gradio as gr
import numpy as np

from dranmodel.regions.schemes import Scheme

_TOLERANCE = 6  # Browsers round a stroke's colour.


def surface(label: str, colours: list[str]) -> gr.ImageEditor:
    brush = gr.Brush(colors=list(colours), color_mode="fixed")
    return gr.ImageEditor(
        label=label, sources=(), brush=brush, layers=False, transforms=(), format="png", buttons=[], height=480
    )


def css(colour: tuple[int, ...]) -> str:
    return f"#{bytes(colour).hex()}"


def legend(scheme: Scheme) -> str:
    palette = scheme.palette()
    entry = '<span style="white-space: nowrap"><span style="color: {}">■</span> {}</span>'
    return " ".join(entry.format(css(palette[number]), html.escape(name)) for name, number in scheme.regions.items())


def painted_area(drawing: dict[str, Any] | None) -> np.ndarray | None:
    layers = [layer[..., 3] > 127 for layer in (drawing or {}).get("layers", ())]
    return area if layers and (area := np.any(layers, axis=0)).any() else None


def painted_mask(mask: np.ndarray, drawing: dict[str, Any] | None, scheme: Scheme) -> np.ndarray:
    """With the strokes on it. Their soft edges have no region's colour, and change nothing."""
    mask, palette = mask.copy(), scheme.palette()
    for layer in (drawing or {}).get("layers", ()):
        if layer.shape[:2] == mask.shape:
            for number in reversed(scheme.regions.values()):
                matches = np.abs(layer[..., :3] - np.array(palette[number])).max(2) <= _TOLERANCE
                mask[matches & (layer[..., 3] > 127)] = number
    return mask
