"""Lay pictures out in a captioned grid."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw

from dranmodel.regions.schemes import Scheme

_GAP, _CAPTION_HEIGHT, _SMALLEST_TILE, _LEGEND_WIDTH = 2, 24, 128, 160


def picture_grid(rows: Sequence[Sequence[np.ndarray | None]], caption: str, demo: bool) -> Image.Image:
    """Tiles are uint8 [H, W, 3] of one size, or None for a blank. Small ones are enlarged to be legible."""
    height, width = next(tile.shape[:2] for row in rows for tile in row if tile is not None)
    zoom = -(-_SMALLEST_TILE // height)
    height, width = height * zoom, width * zoom
    caption = f"Demo, on drawn data. {caption}" if demo else caption
    caption_width = ImageDraw.Draw(Image.new("1", (1, 1))).textlength(caption, font_size=14)
    sheet_width = max(max(map(len, rows)) * (width + _GAP), int(caption_width) + 8)
    sheet = Image.new("RGB", (sheet_width, _CAPTION_HEIGHT + len(rows) * (height + _GAP)), "white")
    ImageDraw.Draw(sheet).text((4, 4), caption, fill="black", font_size=14)
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            if tile is not None:
                enlarged = Image.fromarray(tile).resize((width, height), Image.Resampling.BICUBIC)
                sheet.paste(enlarged, (x * (width + _GAP), _CAPTION_HEIGHT + y * (height + _GAP)))
    return sheet


def overlay(photo: np.ndarray, mask: np.ndarray, scheme: Scheme) -> np.ndarray:
    """The mask's colours laid over its photo."""
    return photo // 2 + np.array(scheme.palette(), np.uint8)[mask] // 2


def _heat_map(photo: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values [h, w] from 0 to 1 over a darkened photo, which shows alone where they are exactly 0."""
    values = cv2.resize(values, photo.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    heat = cv2.applyColorMap((255 * values).round().astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
    return np.where(values[..., None] > 0, heat, photo // 2)


def gate_grid(photo: np.ndarray, maps: Sequence[np.ndarray], rows: str, demo: bool) -> Image.Image:
    """A row for each DRAN layer's shares [h, w, levels]."""
    tiles = [[_heat_map(photo, level) for level in own.transpose(2, 0, 1)] for own in maps]
    return picture_grid(tiles, f"Each level's share, coarsest left: blue is 0, red 1. Rows: {rows}.", demo)


def with_legend(sheet: Image.Image, scheme: Scheme, names: Sequence[str]) -> Image.Image:
    per_row, palette = max(1, sheet.width // _LEGEND_WIDTH), scheme.palette()
    extended = Image.new("RGB", (sheet.width, sheet.height + -(-len(names) // per_row) * _CAPTION_HEIGHT), "white")
    extended.paste(sheet)
    draw = ImageDraw.Draw(extended)
    for position, name in enumerate(names):
        x, y = 4 + position % per_row * _LEGEND_WIDTH, 4 + sheet.height + position // per_row * _CAPTION_HEIGHT
        draw.rectangle((x, y, x + 15, y + 15), fill=palette[scheme.regions[name]], outline="black")
        draw.text((x + 20, y), name, fill="black", font_size=14)
    return extended
