"""What the page's tabs share: the models, and the way from a result or an error to the browser."""

import html
import logging
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
from PIL import Image

from dranmodel.api.load import load
from dranmodel.api.parsing import ParserModel
from dranmodel.errors import DranError
from dranmodel.photos.face import logger
from dranmodel.photos.read import open_photo
from dranmodel.photos.resize import resize_photo
from dranmodel.photos.write import write_picture
from dranmodel.store.folder import CARD, ModelCard, read_card

_SHOWN_SIDE = 1024


def shown(picture: Any) -> np.ndarray:
    """Small enough for a browser to draw on."""
    pixels = open_photo(picture, (_SHOWN_SIDE,) * 2).pixels
    shrink = max(1, max(pixels.shape) / _SHOWN_SIDE)
    return resize_photo(pixels, *(max(1, round(side / shrink)) for side in pixels.shape[:2]))


def needed(value: Any, what: str) -> Any:
    if value is None:
        raise DranError(f"add {what} first")
    return value


class Studio(logging.Handler):
    def __init__(self, models: Path, parser: Path | None, parser_labels: str | None, scratch: Path) -> None:
        super().__init__()
        self.scratch, self.cards = scratch, defaultdict[str, dict[str, ModelCard]](dict)  # By task and name
        for path in sorted(models.glob(f"*/{CARD}")):
            card = read_card(path.parent)
            self.cards[card.task][path.parent.name] = card
        if not self.cards:
            raise DranError(
                f"{models} holds no model folder; train one with `dvc repro`, or name another with --models"
            )
        parser = parser or next((models / name for name in self.cards["parsing"]), None)
        self.parser = None if parser is None else ParserModel.open(parser, parser_labels)
        self.model: Any = cache(lambda name: load(models / name))
        logger.addHandler(self)
        logger.propagate = False

    def _as_text(self, message: str) -> str:
        """Gradio shows messages as HTML, and they hold the names of uploads."""
        return html.escape(re.sub(re.escape(str(self.scratch)) + r"/\w+/", "", message))

    def emit(self, record: logging.LogRecord) -> None:
        gr.Warning(self._as_text(record.getMessage()))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except DranError as error:
            raise gr.Error(self._as_text(str(error)), duration=None, print_exception=False) from None

    def saved(self, picture: Image.Image, source: str, ending: str) -> str:
        """At full size, and lossless."""
        path = Path(tempfile.mkdtemp(dir=self.scratch), f"{Path(source).stem}-{ending}.png")
        write_picture(path, picture)
        return str(path)
