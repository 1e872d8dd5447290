"""A recipe is a set of defaults over a task's one schema."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import ModelWrapValidatorHandler, PrivateAttr, model_validator

from dranmodel.settings import RunSettings

Recipe = Literal["fast", "paper"]


def _merge_defaults(values: Any, defaults: Mapping[str, Any]) -> Any:
    if not isinstance(values, dict):
        return values
    merged = dict(defaults)
    for key, value in values.items():
        merged[key] = _merge_defaults(value, defaults[key]) if isinstance(defaults.get(key), dict) else value
    return merged


def _list_dotted_keys(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from _list_dotted_keys(value, f"{prefix}{key}.")


def get_stored_recipe(run: Mapping[str, Any]) -> Recipe:
    """Of a model card's `run`. A card that names none predates its task's `fast` recipe."""
    return run.get("recipe", "paper")


class RecipeRun(RunSettings):
    """The fields' own defaults are those of `recipe: paper`."""

    fast_defaults: ClassVar[Mapping[str, Any]] = {}
    recipe_keys: ClassVar[Mapping[str, Sequence[str]]] = {}  # The dotted keys that only one recipe reads

    recipe: Recipe = "fast"
    _explicit_values: dict[str, Any] = PrivateAttr(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _apply_recipe(cls, values: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(values, dict):
            return validate(values)
        run = validate(_merge_defaults(values, cls.fast_defaults) if values.get("recipe", "fast") == "fast" else values)
        run._explicit_values = values
        return run

    def inherit_recipe(self, recipe: Recipe) -> Self:
        """These settings over the defaults of `recipe`, unless they name a recipe themselves."""
        return self.model_validate({"recipe": recipe} | self._explicit_values)

    def list_unused_keys(self) -> list[str]:
        """The keys that were set although only the other recipe reads them."""
        unused = {key for recipe, keys in self.recipe_keys.items() if recipe != self.recipe for key in keys}
        return [key for key in _list_dotted_keys(self._explicit_values) if key in unused]
