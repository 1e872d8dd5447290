"""Where the stages read and write, relative to the workspace. dvc.yaml names the same places."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
LIBRARY = Path("dranmodel")
VENDOR = Path("vendor")  # With the library's wheel, if `dran init` made the workspace
BUILD = Path("build")
INFRA = BUILD / "infra"  # Clusters' files as launched
CHECKED = BUILD / "checked"
WANTED_WEIGHTS = BUILD / "wanted-weights"
CLUSTER = BUILD / "cluster"
PARENTS = BUILD / "parents"
COMPARISONS = BUILD / "comparisons"
SPLITS = Path("splits")
PRETRAINED = Path("pretrained")
LABELS = Path("labels")
DEMO = Path("data/demo")
SHARDS = Path("data/shards")
# An experiment in a temporary folder shares the workspace's checkpoints, so it continues, and trains nothing twice.
WORKSPACE = Path(os.environ.get("DVC_ROOT", "") if "DVC_EXP_NAME" in os.environ else "")
CHECKPOINTS = WORKSPACE / "checkpoints"
JUDGES = Path("judges")
MODELS = Path("models")
METRICS = Path("metrics")
REPORTS = Path("reports")
CARDS = "datasets"  # Within METRICS and REPORTS
ABLATIONS, VALIDATION = "ablations", "validation"  # Within METRICS
PAGE = REPORTS / "index.html"

DEMO_MARK = "drawn.txt"  # In a dataset's folder, it marks all that is made from the dataset as a demo.
