"""The commands. Each imports what it needs when it runs, so that `dran --help` is quick."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from dranmodel import __version__
from dranmodel.cli import options as shared
from dranmodel.cli.files import Batch, write_result
from dranmodel.cli.overwriting import check_outputs, list_model_files
from dranmodel.errors import DranError, exit_on_error

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"dranmodel {__version__}")
        raise typer.Exit


@app.callback()
def dran(version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show it.")] = False) -> None:
    """Apply region-wise image generators, or make a workspace in which to train them."""
    logging.basicConfig(format="warning: %(message)s")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="A new folder, or a clone of a workspace.")] = Path(),
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Bring a workspace to the installed release.")] = False,
) -> None:
    """Make a workspace with git and DVC set up, in which `dvc repro` runs the pipeline."""
    from dranmodel.workspace.create import initialise

    print(initialise(folder, upgrade))


@app.command()
def makeup(
    source: shared.Source,
    references: Annotated[
        list[Path], typer.Argument(help="Photos or folders: a result each. A bare face removes makeup.")
    ],
    output: shared.Output,
    model: shared.Model = Path("models/makeup"),
    source_mask: shared.SourceMask = None,
    reference_mask: shared.ReferenceMasks = None,
    masks: shared.OtherMasks = None,
    labels: shared.Labels = None,
    parser: shared.Parser = None,
    parser_labels: shared.ParserLabels = None,
    face: shared.Face = "largest",
    regions: Annotated[
        str | None, typer.Option(help="Which of eyes, lips, skin, cheeks and brows. By default, all.")
    ] = None,
    strength: shared.Strength = "1",
    area: shared.Area = None,
    skin_tone: shared.Tone = "own",
    reference_for: shared.ReferenceFor = None,
    second_reference: shared.Second = None,
    mix: shared.Mix = 0.5,
    gates: Annotated[Path | None, typer.Option(help="Where to write a picture of the gate maps.")] = None,
    kind: shared.Format = "same",
    overwrite: shared.Overwrite = False,
    skip_existing: shared.SkipExisting = False,
) -> None:
    """Put the reference's makeup on the source."""
    batch = Batch.planned(source, source_mask, references, reference_mask, output, kind, each=True)
    if gates is not None and not batch.single:
        raise DranError("--gates is for one source and one reference")
    own = shared.references_by_region(reference_for)
    mask_paths = shared.parse_masks([*batch.photos(), second_reference, *own.values()], masks)
    images = [*batch.list_input_files(), second_reference, *own.values(), *mask_paths.values(), area]
    model_files = list_model_files(model, parser, labels, parser_labels)
    check_outputs([*batch.outputs(), gates], [*images, *model_files], overwrite or skip_existing)
    batch = batch.exclude_existing_outputs(overwrite) if skip_existing else batch
    from dranmodel.api.makeup import MakeupModel

    loaded, inputs = MakeupModel(model), shared.mask_options(mask_paths, labels, parser, parser_labels)
    inputs["face"], (sources, looks) = shared.face_of(face), batch.given()
    results = loaded.transfer_all(
        sources,
        [look for (look,) in looks],
        **inputs,
        regions=None if regions is None else shared.names(regions),
        strength=shared.strength_of(strength),
        area=area,
        skin_tone=skin_tone,
        reference_for=own,
        second_reference=second_reference,
        mix=mix,
    )
    batch.write(results, loaded.card.demo)
    if gates is not None:
        write_result(gates, loaded.gate_maps(sources[0], looks[0][0], **inputs), loaded.card.demo)


@app.command()
def synthesize(
    mask: Annotated[Path, typer.Argument(help="The mask to paint.")],
    output: shared.Output,
    reference: Annotated[Path | None, typer.Argument(help="The style picture. Without one, mean styles.")] = None,
    model: shared.Model = Path("models/faces"),
    reference_mask: shared.ReferenceMask = None,
    masks: shared.OtherMasks = None,
    labels: shared.Labels = None,
    parser: shared.Parser = None,
    parser_labels: shared.ParserLabels = None,
    reference_for: shared.ReferenceFor = None,
    second_reference: shared.Second = None,
    mix: shared.Mix = 0.5,
    overwrite: shared.Overwrite = False,
) -> None:
    """Paint a mask in the style of a picture."""
    own = shared.references_by_region(reference_for)
    mask_paths = shared.parse_masks(references := [reference, second_reference, *own.values()], masks)
    images = [mask, *references, reference_mask, *mask_paths.values()]
    check_outputs([output], [*images, *list_model_files(model, parser, labels, parser_labels)], overwrite)
    from dranmodel.api.synthesis import SynthesisModel

    loaded, inputs = SynthesisModel(model), shared.mask_options(mask_paths, labels, parser, parser_labels)
    result = loaded.synthesize(
        mask,
        reference,
        **inputs,
        reference_mask=reference_mask,
        reference_for=own,
        second_reference=second_reference,
        mix=mix,
    )
    write_result(output, result, loaded.card.demo)


@app.command()
def translate(
    source: shared.Source,
    output: shared.Output,
    model: shared.Model,
    references: Annotated[
        list[Path] | None, typer.Argument(help="Photos or folders, whose mean style to take.")
    ] = None,
    each: Annotated[bool, typer.Option("--each", help="A result for each reference, instead of their mean.")] = False,
    domain: Annotated[str | None, typer.Option(help="Take the mean style of this domain of the training set.")] = None,
    source_mask: shared.SourceMask = None,
    reference_mask: shared.ReferenceMasks = None,
    masks: shared.OtherMasks = None,
    labels: shared.Labels = None,
    parser: shared.Parser = None,
    parser_labels: shared.ParserLabels = None,
    face: shared.Face = "largest",
    regions: Annotated[str | None, typer.Option(help="Which regions to change. By default, all.")] = None,
    strength: shared.Strength = "1",
    area: shared.Area = None,
    skin_tone: shared.Tone = "own",
    reference_for: shared.ReferenceFor = None,
    step_by_step: Annotated[bool, typer.Option("--step-by-step", help="Also write OUTPUT-1, OUTPUT-2, ...")] = False,
    kind: shared.Format = "same",
    overwrite: shared.Overwrite = False,
    skip_existing: shared.SkipExisting = False,
) -> None:
    """Give the source's face, or some of its regions, another age, expression or gender."""
    batch = Batch.planned(source, source_mask, references or [], reference_mask, output, kind, each)
    if step_by_step and not batch.single:
        raise DranError("--step-by-step is for one source and one style")
    own = shared.references_by_region(reference_for)
    mask_paths = shared.parse_masks([*batch.photos(), *own.values()], masks)
    images = [*batch.list_input_files(), *own.values(), *mask_paths.values(), area]
    input_files = [*images, *list_model_files(model, parser, labels, parser_labels)]
    check_outputs(batch.outputs(), input_files, overwrite or skip_existing)
    batch = batch.exclude_existing_outputs(overwrite) if skip_existing else batch
    from dranmodel.api.translation import TranslationModel

    loaded, options = TranslationModel(model), shared.mask_options(mask_paths, labels, parser, parser_labels)
    options |= {"domain": domain, "face": shared.face_of(face), "area": area, "skin_tone": skin_tone}
    options |= {"regions": None if regions is None else shared.names(regions), "strength": shared.strength_of(strength)}
    sources, styles = batch.given()
    if not step_by_step:
        batch.write(loaded.translate_all(sources, styles, reference_for=own, **options), loaded.card.demo)
        return
    results = loaded.steps(sources[0], styles[0], reference_for=own, **options)
    outputs = [*(output.with_stem(f"{output.stem}-{step}") for step in range(1, len(results))), output]
    check_outputs(outputs, input_files, overwrite)
    for path, result in zip(outputs, results, strict=True):
        write_result(path, result, loaded.card.demo)


@app.command()
def parse(
    photo: Annotated[Path, typer.Argument(help="A photo with a face.")],
    output: shared.Output,
    parser: Annotated[Path, typer.Option("--parser", "--model", help=shared.PARSER)] = Path("models/parser"),
    parser_labels: shared.ParserLabels = None,
    face: shared.Face = "largest",
    overwrite: shared.Overwrite = False,
) -> None:
    """Write a face's mask, as a PNG of CelebAMask-HQ ids."""
    from dranmodel.photos.write import mask_picture
    from dranmodel.regions.schemes import FACE

    check_outputs([output], [photo, *list_model_files(parser, parser, parser_labels)], overwrite, [".png"])
    from dranmodel.api.parsing import ParserModel

    loaded = ParserModel.open(parser, parser_labels)
    write_result(output, mask_picture(loaded.parse(photo, shared.face_of(face)), FACE), loaded.demo)


@app.command()
def export(
    model: Annotated[Path, typer.Argument(help="A model folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    overwrite: shared.Overwrite = False,
) -> None:
    """Write a generator or a parser as ONNX, and check it against PyTorch."""
    check_outputs([output], list_model_files(model), overwrite, [".onnx"])
    shared.require_extra("export", "onnxscript")
    from dranmodel.api.export import export

    print(f"wrote {output}; ONNX Runtime differs from PyTorch by at most {export(model, output):.1g}")


@app.command()
def ui(
    models: Annotated[Path, typer.Option(help="The folder that holds the model folders.")] = Path("models"),
    parser: Annotated[Path | None, typer.Option(help=f"{shared.PARSER} By default, one among the models.")] = None,
    parser_labels: shared.ParserLabels = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 7860,
) -> None:
    """Apply the models on a web page that only this machine can open."""
    shared.require_extra("ui", "gradio")
    from dranmodel.ui.server import serve

    serve(models, parser, parser_labels, port)


def main() -> None:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Huge pages for torch's large tensors
    with exit_on_error():
        app()
