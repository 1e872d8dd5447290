"""Write params.yaml back, with its comments and anchors."""

import io
from typing import Any

from ruamel.yaml import YAML

from dranmodel.files import digest, replacing
from stages import paths
from stages.params.load import parse_params


def dumped(file: Any) -> bytes:
    text = io.StringIO()
    YAML().dump(file, text)
    return text.getvalue().encode()


def save_params(file: Any) -> str:
    """Only if it is valid, and keeping the old one. Gives what to tell the user."""
    parse_params(after := dumped(file))
    backup = paths.BUILD / f"params-{digest([paths.PARAMS])[:8]}.yaml"
    for path, content in ((backup, paths.PARAMS.read_bytes()), (paths.PARAMS, after)):
        with replacing(path) as draft:
            draft.write_bytes(content)
    return f"Wrote {paths.PARAMS}; the one before is {backup}. Run `dvc repro`."
