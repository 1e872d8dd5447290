"""Options that several commands share."""

import re
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from dranmodel.errors import DranError
from dranmodel.files import identify_file

PARSER = "A parser's model folder or ONNX file."
Source = Annotated[Path, typer.Argument(help="The photo to edit, or a folder of photos.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file for one result, or the folder for several.")]
Model = Annotated[Path, typer.Option(help="A model folder.")]
SourceMask = Annotated[Path | None, typer.Option(help="The source's parsing mask, or a folder of masks.")]
ReferenceMask = Annotated[Path | None, typer.Option(help="The reference's parsing mask.")]
ReferenceMasks = Annotated[list[Path] | None, typer.Option(help="Each reference's mask or folder of masks, in order.")]
OtherMasks = Annotated[list[str] | None, typer.Option("--mask", metavar="PHOTO=MASK", help="Another photo's mask.")]
Labels = Annotated[str | None, typer.Option(help="The masks' numbering, such as mt, bisenet or celebamask_hq.")]
Parser = Annotated[Path | None, typer.Option(help=f"{PARSER} By default, `parser` beside the model.")]
ParserLabels = Annotated[str | None, typer.Option(help="The numbering that an ONNX parser gives.")]
Strength = Annotated[str, typer.Option(help="From 0, the source, to 1; or by region, like lips=1,eyes=0.4.")]
Face = Annotated[str, typer.Option(help="Which face of several: largest, all, or its number from the left.")]
Area = Annotated[Path | None, typer.Option(help="Edit only where this picture is painted, white on black.")]
Format = Annotated[Literal["same", "png", "jpg", "webp"], typer.Option("--format", help="Of the results in a folder.")]
Tone = Annotated[Literal["own", "reference"], typer.Option(help="Whose skin tone the result has.")]
ReferenceFor = Annotated[
    list[str] | None, typer.Option(metavar="REGIONS=PHOTO", help="Another reference for some regions.")
]
Second = Annotated[Path | None, typer.Option(help="A second reference, to interpolate towards.")]
Mix = Annotated[float, typer.Option(help="The second reference's share, from 0 to 1.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
SkipExisting = Annotated[bool, typer.Option("--skip-existing", help="Write only the missing results of a batch.")]


def names(text: str) -> list[str]:
    return list(dict.fromkeys(text.lower().replace(",", " ").split()))


def strength_of(text: str) -> float | dict[str, float]:
    try:
        if "=" not in text:
            return float(text)
        pairs = [pair.split("=") for pair in re.sub(r"\s*=\s*", "=", text.lower()).replace(",", " ").split()]
        return {name: float(value) for name, value in pairs}
    except ValueError:
        raise DranError(f"--strength is {text!r}; write it like 0.5, or lips=1,eyes=0.4") from None


def face_of(text: str) -> Any:
    return int(text) if text.isdecimal() else text.lower()


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise DranError(f"this command needs more packages; run `pip install 'dranmodel[{extra}]'`")


def references_by_region(given: Sequence[str] | None) -> dict[str, Path]:
    references: dict[str, Path] = {}
    for text in given or ():
        regions, _, photo = text.partition("=")
        if not photo or not names(regions) or references.keys() & names(regions):
            raise DranError(f"--reference-for is {text!r}; write it like lips=look.png, naming each region once")
        references |= dict.fromkeys(names(regions), Path(photo))
    return references


def parse_masks(images: Iterable[Path | None], arguments: Sequence[str] | None) -> dict[Path, Path]:
    """Map image paths to mask paths, from the `--mask` arguments. Each must name one of `images`."""
    masks, known = {}, {identify_file(path) for path in images if path}
    for text in arguments or ():
        # Either path may hold "=" too.
        cuts = [at for at, letter in enumerate(text) if letter == "=" and identify_file(Path(text[:at])) in known]
        if not cuts:
            raise DranError(f"--mask is {text!r}; write it like look.png=look-mask.png, with a photo of this command")
        masks[Path(text[: cuts[0]])] = Path(text[cuts[0] + 1 :])
    return masks


def mask_options(
    masks: dict[Path, Path], labels: str | None, parser: Path | None, its_labels: str | None
) -> dict[str, Any]:
    from dranmodel.api.parsing import ParserModel

    return {
        "masks": masks,
        "labels": labels,
        "parser": None if parser is None else ParserModel.open(parser, its_labels),
    }
