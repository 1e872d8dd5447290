"""Which files a command reads, and where its results go."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dranmodel.errors import DranError
from dranmodel.files import files_below

if TYPE_CHECKING:
    from PIL.Image import Image

    from dranmodel.api.editing import Result
    from dranmodel.api.masks import Given

_WRITERS = 2
_DEMO = " (demo model, trained on drawn data)"


def _write_output(path: Path, image: "Image") -> None:
    from dranmodel.photos.write import write_picture

    try:
        write_picture(path, image)
    except OSError as error:
        raise DranError(f"cannot write {path} ({error}); check its directory's permissions and free space") from error


def write_result(output: Path, picture: "Image", demo: bool) -> None:
    _write_output(output, picture)
    print(f"wrote {output}{_DEMO * demo}")


@dataclass(frozen=True)
class _Listed:
    photo: Path
    name: Path  # Within its folder
    mask: Path | None


def _listed(path: Path, mask: Path | None, output: Path) -> list[_Listed]:
    """A folder's photos, without those in the output folder. Their masks have the same names, and end in .png."""
    from dranmodel.photos.read import LISTED_SUFFIXES

    if not path.exists():
        raise DranError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [_Listed(path, Path(path.name), mask)]
    if mask is not None and not mask.is_dir():
        raise DranError(f"{path} is a folder, so its masks must be one too; {mask} is not")
    aside = [own for own in (output, mask) if own and own.is_dir() and path.resolve() in own.resolve().parents]
    names = [
        name
        for name in sorted(files_below(path))
        if name.suffix.lower() in LISTED_SUFFIXES
        and not any((path / name).resolve().is_relative_to(own.resolve()) for own in aside)
    ]
    if not names:
        raise DranError(f"{path} holds no photo")
    return [_Listed(path / name, name, mask and mask / name.with_suffix(".png")) for name in names]


@dataclass(frozen=True)
class Batch:
    """Every source with every style, which is any number of references."""

    sources: list[_Listed]
    styles: list[list[_Listed]]
    output: Path
    kind: str
    single: bool  # The output is one file.
    existing_outputs: frozenset[Path] = frozenset()  # Kept as they are, under --skip-existing

    @classmethod
    def planned(
        cls,
        source: Path,
        source_mask: Path | None,
        references: Sequence[Path],
        masks: Sequence[Path] | None,
        output: Path,
        kind: str,
        each: bool,
    ) -> Self:
        from dranmodel.photos.read import SUFFIXES

        if masks and len(masks) != len(references):
            raise DranError(f"there are {len(references)} references and {len(masks)} masks for them; give one each")
        found = [own for n, path in enumerate(references) for own in _listed(path, masks[n] if masks else None, output)]
        several = each and (len(references) > 1 or any(map(Path.is_dir, references)))
        single = not source.is_dir() and not several
        if not single and (output.is_file() or output.suffix.lower() in SUFFIXES):
            raise DranError(f"there will be several results, so --output must name a folder; {output} is a file")
        return cls(
            _listed(source, source_mask, output), [[own] for own in found] if several else [found], output, kind, single
        )

    def photos(self) -> list[Path]:
        return [own.photo for group in (self.sources, *self.styles) for own in group]

    def list_input_files(self) -> list[Path | None]:
        return [path for group in (self.sources, *self.styles) for item in group for path in (item.photo, item.mask)]

    def given(self) -> tuple[list["Given"], list[list["Given"]]]:
        from dranmodel.api.masks import masked

        sources, *styles = ([masked(own.photo, own.mask) for own in group] for group in (self.sources, *self.styles))
        return sources, styles

    def _output(self, source: int, style: int) -> Path:
        from dranmodel.photos.write import OUTPUT_SUFFIXES

        if self.single:
            return self.output
        name = self.sources[source].name
        after = "-".join(["", *self.styles[style][0].name.with_suffix("").parts]) if len(self.styles) > 1 else ""
        own = name.suffix if name.suffix.lower() in OUTPUT_SUFFIXES else ".png"
        return self.output / name.with_name(name.stem + after + (own if self.kind == "same" else f".{self.kind}"))

    def outputs(self) -> Iterator[Path]:
        return (self._output(*pair) for pair in product(range(len(self.sources)), range(len(self.styles))))

    def exclude_existing_outputs(self, overwrite: bool) -> Self:
        """Apply --skip-existing. A source whose results all exist is dropped, so that it is not read."""
        if overwrite:
            raise DranError("--skip-existing and --overwrite contradict each other; pass one of them")
        if self.single:
            raise DranError("--skip-existing is for a directory of results, and this command has one result; omit it")
        existing = frozenset(path for path in self.outputs() if path.resolve().is_file())
        sources = [
            source
            for index, source in enumerate(self.sources)
            if any(self._output(index, style) not in existing for style in range(len(self.styles)))
        ]
        return replace(self, sources=sources, existing_outputs=existing)

    def write(self, results: Iterable["Result"], demo: bool) -> None:
        """A photo that fails does not stop the others."""
        from tqdm.contrib.logging import logging_redirect_tqdm

        from dranmodel.progress import progress_bar

        if self.single:
            write_result(self.output, next(iter(results)).unwrapped(), demo)
            return
        total, errors, pending = sum(path not in self.existing_outputs for path in self.outputs()), [], deque[Future]()

        def finish_oldest_write() -> None:
            try:
                pending.popleft().result()
            except DranError as error:
                errors.append(f"  {error}")

        with progress_bar("edit", total, "photo") as bar, logging_redirect_tqdm(), ThreadPoolExecutor(_WRITERS) as pool:
            for source, style, picture, error in results:
                if (path := self._output(source, style)) in self.existing_outputs:
                    continue
                if picture is None:
                    errors.append(f"  {error}")
                else:
                    pending.append(pool.submit(_write_output, path, picture))
                if len(pending) > _WRITERS:
                    finish_oldest_write()
                bar.update()
            while pending:
                finish_oldest_write()
        print(f"wrote {total - len(errors)} of {total} results to {self.output}{_DEMO * demo}")
        if self.existing_outputs:
            print(f"kept {len(self.existing_outputs)} existing results")
        if errors:
            raise DranError("\n".join(["these were skipped:", *dict.fromkeys(errors)]))
