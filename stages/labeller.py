"""The `labeller` stage."""

import json

from dranmodel.files import digest, replacing
from stages.command import run_stage
from stages.params.labels import labels_file
from stages.params.load import entry
from stages.params.schema import Params, Parser


def parser_version(key: str, parser: Parser) -> str:
    """Changes with the parser's weights, and with how it is read."""
    location = parser.location(key)
    files = sorted(location.glob("*.safetensors")) if location.is_dir() else [location]
    return digest([*files, parser.model_dump_json(include={"labels", "input"})])[:12]


def labeller(params: Params, key: str) -> None:
    """Record a parser's version, so that only the datasets that it labels depend on it."""
    version = parser_version(key, entry(params.parsers, key))
    with replacing(labels_file(key)) as draft:
        draft.write_text(json.dumps({"parser": key, "version": version}) + "\n", encoding="utf-8")


if __name__ == "__main__":
    run_stage(labeller)
