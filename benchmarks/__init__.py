"""`make bench`: each timing stands beside a baseline measured in the same run."""

import stages  # noqa: F401  Both sides get the environment that the stages run in.
