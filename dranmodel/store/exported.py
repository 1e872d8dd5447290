"""An exported model: an ONNX file whose metadata holds the model's card."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from dranmodel.errors import DranError
from dranmodel.store.folder import ModelCard, card_of

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CARD_KEY = "card"


def open_session(path: Path, refusal: str, threads: int = 0) -> "InferenceSession":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors have no common base.
        raise DranError(f"{refusal} ({error})") from error


def exported_card(session: "InferenceSession", path: Path) -> ModelCard | None:
    """None for a file that someone else made."""
    about = session.get_modelmeta()
    return card_of(json.loads(about.custom_metadata_map[CARD_KEY]), path) if about.producer_name == "dran" else None
