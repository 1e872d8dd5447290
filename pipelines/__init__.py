"""Registry commands and Prefect flows. They call git, DVC and the stages, and hold no model code."""

import os

os.environ.update(DVC_NO_ANALYTICS="1", DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
# A flow's store is private. Prefect's own default would be that of the user's profile, which may lie in a cloud.
if "PREFECT_API_URL" not in os.environ:
    os.environ.setdefault("PREFECT_HOME", os.path.abspath("build/prefect"))  # noqa: PTH100
