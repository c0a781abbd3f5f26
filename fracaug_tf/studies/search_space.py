"""Which settings of a recipe the tuner moves, and between what bounds."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fracaug_tf.layers import AudioLayer, Compose, SomeOf
from fracaug_tf.layers.composers import Composer
from fracaug_tf.layers.settings import Number, Range, Span, ends, suggestion
from fracaug_tf.recipes import Recipe, Stage

Space = Mapping[str, tuple[float, float]]

USUAL_TRIALS = 10
_PAPER_GRID = {
    "fractional_mel": [0.1, 0.2, 0.3, 0.4, 0.5],
    "mel_warp": [0.1, 0.2, 0.3, 0.4, 0.5],
    "fractional_mask": [0.05, 0.1, 0.15, 0.2],
}


@dataclass(frozen=True)
class Knob:
    """One setting of the stage at `place` in the recipe's walk."""

    name: str
    place: int
    rule: Number
    bounds: tuple[float, float]
    current: Span
    grid: list[float] | None = None

    @property
    def stage(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def setting(self) -> str:
        return self.name.rpartition(".")[2]

    def value(self, hp: Any) -> Span:
        low, high = self.bounds
        if self.grid:
            top = round(hp.Choice(f"{self.name}.high", self.grid), 4)
            return (-top if low < 0 else 0.0, top)
        if not isinstance(self.rule, Range):
            return self._draw(hp, self.name, low, high)
        # keras-tuner fixes bounds at the first build, so neither end may depend on the other.
        neutral = self.rule.neutral
        divided = neutral is not None and low <= neutral <= high
        first = self._draw(hp, f"{self.name}.low", low, neutral if divided else high)
        second = self._draw(hp, f"{self.name}.high", neutral if divided else low, high)
        return min(first, second), max(first, second)

    def scaled(self, factor: float) -> Span:
        """The current value with its effect multiplied, within the bounds."""
        if (neutral := self.rule.neutral) is None:
            return self.current
        digits = None if self.rule.whole else 4
        low, high = (
            round(
                min(max(neutral + factor * (end - neutral), self.bounds[0]), self.bounds[1]), digits
            )
            for end in ends(self.current)
        )
        return (low, high) if isinstance(self.current, tuple) else low

    def _draw(self, hp: Any, name: str, low: Any, high: Any) -> float:
        if low == high:
            return low
        if self.rule.whole:
            return int(hp.Int(name, int(low), int(high)))
        return min(max(round(float(hp.Float(name, low, high)), 4), low), high)


def _stage_layers(recipe: Recipe, built: Compose) -> list[tuple[Stage, AudioLayer]]:
    """Each of the recipe's own stages with its layer, leaving out the added features."""
    own = set(map(id, recipe.walk()))
    pairs = zip(recipe.with_features().walk(), list(built.walk())[1:], strict=True)
    return [(stage, layer) for stage, layer in pairs if id(stage) in own]


def _policy_knobs(prefix: str, place: int, layer: SomeOf) -> list[Knob]:
    """A `SomeOf` with a strength is tuned as RandAugment is, by these two alone."""
    count = Number(1, len(layer.layers), whole=True, neutral=0.0)
    return [
        Knob(f"{prefix}.count", place, count, (count.low, count.high), layer.count),
        Knob(f"{prefix}.strength", place, Number(0, 1, neutral=0.0), (0.1, 1.0), layer.strength),
    ]


def find_knobs(recipe: Recipe, built: Compose, space: Space | None, grid: bool) -> list[Knob]:
    """Every tunable setting, or only those in `space`, or only the paper's grid."""
    default, policies, possible = [], [], {}
    seen: collections.Counter[str] = collections.Counter()
    for place, (stage, layer) in enumerate(_stage_layers(recipe, built)):
        seen[stage.name] += 1
        prefix = stage.name if seen[stage.name] == 1 else f"{stage.name}_{seen[stage.name]}"
        if isinstance(layer, SomeOf) and "strength" in layer.settings and not grid:
            policies += _policy_knobs(prefix, place, layer)
        for setting, rule in layer.all_rules().items():
            current, name = ({"strength": 1.0} | layer.settings).get(setting), f"{prefix}.{setting}"
            if not (isinstance(rule, Number) and layer.is_random) or current is None:
                continue
            possible[name] = (place, rule, current)
            unused = setting not in layer.settings or (isinstance(layer, Composer) and current == 1)
            if (search := layer.search_bounds(setting)) is None or unused:
                continue
            bounds = min(*search, *ends(current)), max(*search, *ends(current))
            if not grid:
                default.append(Knob(name, place, rule, bounds, current))
            elif setting == "alpha" and stage.name in _PAPER_GRID:
                values = _PAPER_GRID[stage.name]
                default.append(Knob(name, place, rule, search, current, values))
    if space and grid:
        raise ValueError("The paper's grid fixes its own ranges. Leave them out, or use 'random'.")
    knobs = (
        [_given_knob(name, bounds, possible) for name, bounds in space.items()]
        if space
        else policies or default
    )
    if not knobs:
        needed = "a fractional layer" if grid else "a random layer"
        raise ValueError(f"The recipe {recipe.name!r} has nothing to tune. It needs {needed}.")
    return knobs


def _given_knob(name: str, bounds: Any, possible: dict[str, tuple[int, Number, Span]]) -> Knob:
    if name not in possible:
        raise ValueError(f"The recipe has no setting {name!r}. {suggestion(name, possible)}")
    place, rule, current = possible[name]
    try:
        checked = Range(rule.low, rule.high, whole=rule.whole).clean(bounds)
    except ValueError as broken:
        raise ValueError(f"The range for {name} {broken}. Received {bounds!r}.") from None
    return Knob(name, place, rule, ends(checked), current)


def single_changes(knobs: list[Knob], count: int | None) -> dict[str, dict[str, Span]]:
    """By name: each method off, the alphas halved and doubled, and then other ranges likewise.

    By default the list ends after the alphas, or at ten changes if that is later.
    """
    first: dict[str, dict[str, Span]] = {
        f"{knob.stage} off": {knob.name: 0.0}
        for knob in knobs
        if knob.setting == "probability" and knob.current
    }
    later: dict[str, dict[str, Span]] = {}
    for word, factor in (("halved", 0.5), ("doubled", 2.0)):
        for knob in (knob for knob in knobs if knob.scaled(factor) != knob.current):
            group = first if knob.setting == "alpha" else later
            group[f"{knob.name} {word}"] = {knob.name: knob.scaled(factor)}
    return dict(list((first | later).items())[: count or max(len(first), USUAL_TRIALS)])


def with_values(recipe: Recipe, knobs: list[Knob], values: Mapping[str, Span]) -> Recipe:
    places = iter(range(len(list(recipe.walk()))))

    def change(_: Stage) -> dict[str, Any]:
        place = next(places)
        return {knob.setting: values[knob.name] for knob in knobs if knob.place == place}

    return recipe.mapped(change)
