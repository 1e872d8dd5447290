"""Where a dataset's masks come from."""

from dataclasses import dataclass

from dranmodel.parsing.faces import Scorer
from dranmodel.regions.schemes import Scheme
from stages.labeller import parser_version
from stages.params.labels import mask_scheme
from stages.params.schema import Params


@dataclass(frozen=True)
class Labelling:
    scheme: Scheme  # Of the mask files
    parser: str = ""  # Its key and version, if a parser makes the masks that have no file
    scorer: Scorer | None = None  # That parser's network
    demo: bool = False


def open_labelling(params: Params, labels: str) -> Labelling:
    scheme = mask_scheme(params, labels)
    if labels not in params.parsers:
        return Labelling(scheme)

    # Imported here, so that a dataset with masks does not wait for torch.
    import torch

    from dranmodel.api.parsing import ParserModel

    # The cores go to photos side by side. One thread each also keeps the masks the same on any number of cores.
    torch.set_num_threads(1)
    settings = params.parsers[labels]
    model = ParserModel.open(settings.location(labels), settings.labels, settings.input, threads=1)
    return Labelling(scheme, f"{labels}@{parser_version(labels, settings)}", model.scorer, model.demo)
