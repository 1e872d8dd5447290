"""The check of its output paths that every command makes before it writes anything."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from dranmodel.errors import DranError
from dranmodel.files import identify_file


def list_model_files(model: Path, parser: Path | None = None, *schemes: str | None) -> Iterator[Path]:
    """The files read for a model, for its parser (or the default parser) and for label schemes given as paths."""
    from dranmodel.store.folder import CARD, WEIGHTS, locate_default_parser

    for path in (model, parser or locate_default_parser(model)):
        yield from (path, path / CARD, path / WEIGHTS)  # `path` itself may be an ONNX file.
    yield from (Path(scheme) for scheme in schemes if scheme)


def check_outputs(
    outputs: Iterable[Path | None],
    inputs: Iterable[Path | None],
    overwrite: bool,
    suffixes: Collection[str] | None = None,
) -> None:
    """Reject an output that is one of `inputs`, whatever `overwrite` is. `suffixes` defaults to the image formats."""
    from dranmodel.photos.write import OUTPUT_SUFFIXES, check_output

    output_paths, seen = list(filter(None, outputs)), set()
    inputs_by_identity = {identify_file(path): path for path in filter(None, inputs)}
    for path in output_paths:  # All of them first, so that no error recommends --overwrite for a command like this.
        if input_path := inputs_by_identity.get(identify_file(path)):
            raise DranError(f"the output {path} is the same file as the input {input_path}; choose another output path")
    for path in output_paths:
        if (key := str(path.resolve()).casefold()) in seen:
            raise DranError(f"two results would both be written to {path}; name them, or their photos, differently")
        seen.add(key)
        check_output(path, overwrite, suffixes or OUTPUT_SUFFIXES)
