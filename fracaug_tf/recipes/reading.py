"""Reads and checks recipes. Nothing in a recipe file is ever run as code."""

import contextlib
import inspect
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from fracaug_tf import storage
from fracaug_tf.layers import LAYERS, AudioLayer, Compose, Mel, Spectrogram
from fracaug_tf.layers.composers import Composer
from fracaug_tf.layers.core.recordings import BankLayer, DonorLayer
from fracaug_tf.layers.core.shapes import Domain
from fracaug_tf.layers.settings import SAMPLE_RATE, Choice, Number, Setting, suggestion
from fracaug_tf.recipes.features import FEATURE_KEYS
from fracaug_tf.recipes.presets import PAPER_ALPHAS, PRESETS
from fracaug_tf.recipes.recipe import SUPPLIED, Origin, Recipe, Stage

RecipeLike = Recipe | AudioLayer | Mapping[str, Any] | storage.PathLike

MAX_KILOBYTES = 64
_MAX_DEPTH = 40
_TOP_RULES = {
    "version": Number(1, 10**6, whole=True),
    "copies": Number(1, 10_000, whole=True, optional=True),
    "clean_steps": Number(0, 10**9, whole=True),
    "clean_share": Number(0, 0.5),
    "sample_rate": SAMPLE_RATE,
    "seconds": Number(0.01, 600),
}
_ORIGIN_RULES = {"sample_rate": SAMPLE_RATE, "seconds": _TOP_RULES["seconds"], "clips": None}


class _Loader(yaml.SafeLoader):
    """Refuses what YAML would let pass silently, or let grow without bound."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent) or self.depth > _MAX_DEPTH:
            problem = "aliases and very deep nesting are not allowed"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.peek_event().start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if (name := _plain_name(key.value)) in seen:
                problem = f"{key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def _as_numbers(value: Any) -> Any:
    """Reads numbers that came as text: quoted ones, and 1e-3, which YAML 1.1 does not know."""
    if isinstance(value, list):
        return list(map(_as_numbers, value))
    with contextlib.suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _plain_name(name: object) -> str:
    return re.sub(r"[-\s]+", "_", str(name).strip().casefold())


def _known(name: object, known: Iterable[str], what: str) -> str:
    if (plain := _plain_name(name)) not in (known := list(known)):
        raise ValueError(f"unknown {what} {name!r}. {suggestion(plain, known)}")
    return plain


def _checked(settings: Any, rules: Mapping[str, Setting | None], owner: str) -> dict[str, Any]:
    """Settings under their proper names. Those whose rule is None are returned as given."""
    if not isinstance(settings, Mapping | None):
        raise ValueError(f"{owner} must hold 'key: value' settings. Received {settings!r}.")
    checked = {}
    for given, value in (settings or {}).items():
        rule = rules[name := _known(given, rules, f"key in {owner}:")]
        if isinstance(value, str) and isinstance(rule, Choice):
            value = _plain_name(value)
        try:
            checked[name] = rule.clean(_as_numbers(value)) if rule else value
        except ValueError as broken:
            hint = (
                " Write a range as [low, high]."
                if "," in str(value) and isinstance(value, str)
                else ""
            )
            raise ValueError(f"in {owner}, {name} {broken}. Received {value!r}.{hint}") from None
    return checked


def _stage(data: Any, home: Path) -> Stage:
    data = {data: None} if isinstance(data, str) else data
    if not isinstance(data, Mapping) or len(data) != 1:
        raise ValueError(
            "a stage is a name, or one name with its settings indented under it. "
            f"Received {data!r}."
        )
    ((given, settings),) = data.items()
    layer_class = LAYERS[name := _known(given, LAYERS, "stage")]
    rules = {key: rule for key, rule in layer_class.all_rules().items() if key not in SUPPLIED}
    if layer_class.is_random:
        rules["strength"] = Number(0, 1)  # A schedule needs a step, which stored copies lack.
    if issubclass(layer_class, Composer):
        settings = {"layers": settings} if isinstance(settings, list) else settings
        settings = _checked(settings, rules | {"layers": None}, name)
        return Stage(name, settings, _stages(settings.pop("layers", None), home))
    if issubclass(layer_class, BankLayer) and not issubclass(layer_class, DonorLayer):
        rules["folder"] = None
    settings = _checked(settings, rules, name)
    if "folder" in settings:
        folder = home / Path(str(settings["folder"]).replace("\\", "/")).expanduser()
        settings["folder"] = os.path.abspath(folder)
    return Stage(name, settings)


def _stages(data: Any, home: Path) -> tuple[Stage, ...]:
    if not isinstance(data, list):
        raise ValueError(f"stages must be a list, or [] for none. Received {data!r}.")
    return tuple(_stage(stage, home) for stage in data)


def _check_order(stages: tuple[Stage, ...]) -> None:
    spectral = None
    for stage in stages:
        if spectral and stage.holds(lambda layer: layer.takes == Domain.WAVEFORM):
            raise ValueError(f"{stage.name} takes a waveform, so it must come before {spectral}.")
        if not Recipe((stage,)).is_waveform:
            spectral = stage.name


def _with_alpha(stage: Stage, stored: bool) -> dict[str, Any]:
    """Every fractional stage states its alpha, so that a saved recipe never changes its meaning."""
    if stage.name not in PAPER_ALPHAS or "alpha" in stage.settings:
        return {}
    usual = inspect.signature(stage.layer_class.__init__).parameters["alpha"].default
    return {"alpha": PAPER_ALPHAS[stage.name] if stored else usual}


def _from_data(data: Any, name: str, home: Path, stored: bool = False) -> Recipe:
    rules = {**_TOP_RULES, **dict.fromkeys(("features", "stages", "made_on"))}
    top = _checked({"stages": data} if isinstance(data, list) else data, rules, "the recipe")
    stored = stored or "version" in top
    storage.check_version(top.pop("version", storage.FORMAT_VERSION), "it")
    feature_rules = Mel.all_rules() | Spectrogram.all_rules()
    feature_rules = {key: feature_rules[key] for key in FEATURE_KEYS}
    features = _checked(top.pop("features", None), feature_rules, "features")
    stages = _stages(top.pop("stages", None), home)
    _check_order(stages)
    if origin := _checked(top.pop("made_on", None), _ORIGIN_RULES, "made_on"):
        top["made_on"] = Origin(
            origin.get("sample_rate", 0), origin.get("seconds", 0.0), str(origin.get("clips", ""))
        )
    return Recipe(stages, features, name=name, **top).mapped(lambda s: _with_alpha(s, stored))


def _from_layer(layer: AudioLayer) -> Recipe:
    whole = Stage.from_layer(layer)
    stages = (
        whole.layers
        if isinstance(layer, Compose)
        and whole.settings.keys() <= {"probability", "seed"}
        and layer.probability == 1
        else (whole,)
    )
    rates = (inner.settings.get("sample_rate") for inner in layer.walk())
    return Recipe(stages, sample_rate=next(filter(None, rates), None), name=layer.name)


def _from_file(path: Path) -> Recipe:
    try:
        if path.stat().st_size > MAX_KILOBYTES << 10:
            raise ValueError(f"it is larger than the limit of {MAX_KILOBYTES} kB.")
        text = path.read_text(encoding="utf-8-sig").replace("\xa0", " ").expandtabs(2)
        data = yaml.load(text, _Loader)
        name = path.absolute().parent.name if path.stem == "recipe" else path.stem
        recipe = _from_data(data, name, path.parent, stored=True)
        # What `tune` and `train` stored without `made_on` was taken from their data too.
        stored = path.name == "recipe.yaml" and storage.read_marker(path.parent)
        if stored and recipe.sample_rate and recipe.seconds and not recipe.made_on:
            return replace(recipe, made_on=Origin(recipe.sample_rate, recipe.seconds))
        return recipe
    except UnicodeDecodeError:
        raise ValueError(f"Recipe {path} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as cause:
        line = cause.problem_mark.line + 1 if cause.problem_mark else "?"
        raise ValueError(f"Recipe {path}, line {line}: {cause.problem}.") from None
    except (ValueError, yaml.YAMLError) as cause:
        raise ValueError(f"Recipe {path}: {cause}") from None


def load_recipe(recipe: RecipeLike) -> Recipe:
    """Makes a `Recipe` from a preset's name, a YAML or JSON file, a dict, or layers."""
    if isinstance(recipe, Recipe):
        return recipe
    if isinstance(recipe, AudioLayer):
        return _from_layer(recipe)
    if isinstance(recipe, Mapping):
        return _from_data(recipe, "recipe", Path.cwd())
    if (name := _plain_name(recipe)) in PRESETS and isinstance(recipe, str):
        return _from_data(PRESETS[name], name, Path.cwd())
    path = Path(recipe).expanduser()
    path = path / "recipe.yaml" if path.is_dir() else path
    if not path.is_file():
        raise ValueError(
            f"Unknown recipe {str(recipe)!r}: it is neither a preset nor a file. "
            f"{suggestion(name, PRESETS)}"
        )
    return _from_file(path)
