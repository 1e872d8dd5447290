"""Collect the images that could not be converted, and decide whether their dataset is still usable."""

from collections import Counter

from dranmodel.errors import DranError
from dranmodel.photos.read_mask import SchemeMismatchError

_EXAMPLE_COUNT = 3


def _format_lines(messages: list[str]) -> str:
    return "".join(f"\n  {message}" for message in messages)


class FailureLog:
    """It stores messages and not exceptions, whose tracebacks would keep the decoded images in memory."""

    def __init__(self, dataset_name: str) -> None:
        self.messages: list[str] = []
        self._setting_prefix = f"datasets.{dataset_name}"
        self._mismatch_messages: list[str] = []
        self._fit_counts = Counter[str]()

    def add_error(self, error: DranError) -> None:
        self.messages.append(str(error))
        if isinstance(error, SchemeMismatchError):
            self._mismatch_messages.append(str(error))
            self._fit_counts.update(error.fitting_schemes[:1])

    def check_scheme(self, labels: str, converted_count: int) -> None:
        """Reject a scheme that most masks contradict: the masks that pass under it are mislabelled too."""
        mismatch_count = len(self._mismatch_messages)
        if mismatch_count <= converted_count:
            return
        setting = f"{self._setting_prefix}.labels"
        fix = f"Set {setting} to the scheme that the masks were made with; no built-in scheme fits most of them."
        for name, count in self._fit_counts.most_common(1):
            if 2 * count > mismatch_count:
                fix = f"{count} of them fit {name!r}: set {setting}: {name}."
        raise DranError(
            f"{mismatch_count} of {mismatch_count + converted_count} masks do not fit {setting}: {labels}, so even "
            f"skip_faulty would keep mislabelled ones. For example:"
            f"{_format_lines(sorted(self._mismatch_messages)[:_EXAMPLE_COUNT])}\n{fix}"
        )

    def check_skippable(self, skip_faulty: bool, converted_count: int) -> None:
        if not self.messages or (skip_faulty and converted_count):
            return
        fix = f"\nMend them, or leave them out with {self._setting_prefix}.skip_faulty: true."
        raise DranError(
            f"{len(self.messages)} of {len(self.messages) + converted_count} photos cannot be used:"
            f"{_format_lines(sorted(self.messages))}{fix if converted_count else ''}"
        )
