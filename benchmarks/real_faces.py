"""Link real datasets into data/raw/real/, and write params.yaml from benchmarks/real_faces.yaml for those present.

Sources, any subset of them:
  mt=DIR             holds images/ and segs/
  celebamask_hq=DIR  holds train_img_all/ and train_label_all/, as AmuroEita/face_parsing numbers them
  attributes=CSV     has a file name and the columns Male and Smiling (1 or -1) for each of those images
  cityscapes=DIR     holds leftImg8bit/ and gtFine/
  utkface=DIR        holds <age>_<gender>_<race>_<time>.jpg.chip.jpg
  tfeid=DIR          holds <set>_<expression>_x/<subject>_*.jpg, at any depth
"""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML

from dranmodel.errors import DranError, exit_on_error
from dranmodel.files import replacing
from stages.params.rewrite import save_params
from stages.sources.celebamask_hq import ATTRIBUTES, PHOTOS
from stages.sources.celebamask_hq_columns import parse_image_id
from stages.sources.listing import describe_directories, pictures_below
from stages.sources.masks import OWN_MASKS

TEMPLATE = Path(__file__).with_suffix(".yaml")
RAW_DIRECTORY = Path("data/raw/real")
_SOURCE_NAMES = ("mt", "celebamask_hq", "attributes", "cityscapes", "utkface", "tfeid")
_CELEBA_DIRECTORIES = {"train_img_all": PHOTOS, "train_label_all": OWN_MASKS}
_CELEBA_IMAGE_COUNT = 4000


def parse_sources(arguments: Sequence[str]) -> dict[str, Path]:
    sources = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if name not in _SOURCE_NAMES or not path:
            raise DranError(f"{argument!r} is not like mt=DIR; the sources are {', '.join(_SOURCE_NAMES)}")
        sources[name] = Path(path).expanduser().resolve()
        if not (sources[name].is_file() if name == "attributes" else sources[name].is_dir()):
            raise DranError(f"{argument}: there is no such {'file' if name == 'attributes' else 'directory'}")
    if "attributes" in sources and "celebamask_hq" not in sources:
        raise DranError("attributes=CSV describes CelebAMask-HQ's images; also give celebamask_hq=DIR")
    return sources


def link_celebamask_hq(source: Path, attributes: Path | None, target: Path) -> None:
    """Arrange the first images as the official download, so that the `celebamask_hq` layout joins the attributes."""
    target.mkdir()
    for source_name, target_name in _CELEBA_DIRECTORIES.items():
        if not (source / source_name).is_dir():
            raise DranError(f"{source} has no {source_name}/ ({describe_directories(source)}); name its parent")
        (target / target_name).mkdir()
        for file in pictures_below(source / source_name):
            if parse_image_id(file.name) in range(_CELEBA_IMAGE_COUNT):
                (target / target_name / file.name).symlink_to(file)
    if attributes is not None:
        shutil.copyfile(attributes, target / ATTRIBUTES)


def link_sources(sources: dict[str, Path]) -> None:
    RAW_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        if name == "celebamask_hq":
            with replacing(RAW_DIRECTORY / name) as directory:
                link_celebamask_hq(source, sources.get("attributes"), directory)
        elif name != "attributes" and (RAW_DIRECTORY / name).resolve() != source:
            (RAW_DIRECTORY / name).unlink(missing_ok=True)
            (RAW_DIRECTORY / name).symlink_to(source)


def write_params() -> None:
    """Keep the template's datasets whose files are present, from this call or an earlier one, and their runs."""
    params = YAML().load(TEMPLATE)
    datasets, runs = params["datasets"], params["runs"]
    for key in [key for key, dataset in datasets.items() if not Path(dataset["path"]).is_dir()]:
        del datasets[key]
    if not (RAW_DIRECTORY / "celebamask_hq" / ATTRIBUTES).is_file():
        datasets.pop("smiles", None)
        del runs["gender"]
    for key in [key for key, run in runs.items() if run["dataset"] not in datasets]:
        del runs[key]
    if all(dataset["labels"] != "parser" for dataset in datasets.values()):
        params["parsers"] = {}
    elif "parser" not in runs and not Path(params["parsers"]["parser"]["path"]).is_dir():
        raise DranError("utkface and tfeid have no masks; also give celebamask_hq=DIR, on which their parser trains")
    print(f"Datasets: {', '.join(datasets)}", f"Runs: {', '.join(runs)}", save_params(params), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.real_faces", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sources", nargs="+", metavar="NAME=PATH")
    with exit_on_error():
        link_sources(parse_sources(parser.parse_args().sources))
        write_params()
