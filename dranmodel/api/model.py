"""What the loaded generators share."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import torch

from dranmodel.api.masks import Given, Masked, Masks, index_masks
from dranmodel.api.parsing import ParserModel
from dranmodel.photos.given import File, Picture, identity
from dranmodel.store.folder import locate_default_parser, read_card

Parser = ParserModel | File | None  # None: the folder `parser` beside the model's, if there is one


class Model:
    def __init__(self, folder: Path, task: str, device: torch.device | None) -> None:
        self.card = read_card(folder, task)
        self._usual_parser = locate_default_parser(folder)
        self._open_parser = cache(lambda path: ParserModel.open(path, device=device))

    def finder(
        self, labels: str | None, parser: Parser, masks: Mapping[File, Picture] | None, *photos: Given | None
    ) -> Masks:
        """The masks of `photos` also serve where the same photo is named again."""

        def opened() -> ParserModel | None:
            if parser is None:
                return self._open_parser(self._usual_parser) if self._usual_parser.is_dir() else None
            return parser if isinstance(parser, ParserModel) else self._open_parser(Path(parser))

        attached_masks = {identity(own.photo): own.mask for own in photos if isinstance(own, Masked)}
        return Masks(labels, opened, attached_masks | index_masks(masks or {}), self.card.scheme)
