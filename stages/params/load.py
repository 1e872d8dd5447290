"""Read params.yaml, or refuse it with every fault listed."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from dranmodel.errors import DranError
from dranmodel.settings import describe
from stages import paths
from stages.params.conflicts import conflicts
from stages.params.duplicates import find_duplicate_keys
from stages.params.schema import Params

# DVC cannot parse dvc.yaml if a key that it fills in is absent, so the anchors give such keys this value.
_UNSET = "unset"
OVERRIDE = "DRAN_CLUSTER_"  # Begins the environment variables that overrule `cluster`


def refuse(faults: list[str]) -> None:
    if faults:
        raise DranError(f"{paths.PARAMS} cannot be used:" + "".join(f"\n  {fault}" for fault in faults))


def _without_unset(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_unset(inner) for key, inner in value.items() if inner != _UNSET}


def _overrides() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(OVERRIDE) and value}


def _overridden(file: Any) -> Any:
    if not isinstance(file, dict) or not isinstance(cluster := file.get("cluster") or {}, dict):
        return file  # The schema refuses it.
    for name, value in _overrides().items():
        cluster = cluster | {name.removeprefix(OVERRIDE).lower(): int(value) if value.isdecimal() else value}
    if str(cluster.get("storage")).startswith("s3://") and not cluster.get("endpoint"):
        usual = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        cluster = cluster | {"endpoint": usual or None}
    return file | {"cluster": cluster}


def load_params(path: Path = paths.PARAMS) -> Params:
    return parse_params(path.read_bytes())


def parse_params(content: bytes) -> Params:
    try:
        refuse(find_duplicate_keys(content))
        # DVC's own parser, so that both read every value alike.
        params = Params.model_validate(_overridden(_without_unset(YAML(typ="safe").load(content))))
    except YAMLError as error:
        refuse([str(error)])
    except ValidationError as error:
        # Pydantic puts a run's task into the path, after its name.
        faults = [re.sub(r"^(runs\.[^.:]+)\.[a-z]+(?=[.:])", r"\1", fault) for fault in describe(error)]
        note = f" (the environment sets {', '.join(_overrides())})" if _overrides() else ""
        refuse([fault + note * fault.startswith("cluster") for fault in faults])
    refuse(list(conflicts(params)))
    return params


def entry[T](section: Mapping[str, T], key: str) -> T:
    if key not in section:
        raise DranError(f"{paths.PARAMS} lists no {key!r}; choose from {', '.join(section)}")
    return section[key]
