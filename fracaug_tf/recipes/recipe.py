"""A recipe: layers by name, independent of any one data set."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from fracaug_tf import storage
from fracaug_tf.data.banks import donor_bank, load_bank
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.sources.walking import audio_files
from fracaug_tf.layers import LAYERS, AudioLayer, Bank, Compose, Mel, Spectrogram
from fracaug_tf.layers.composers import Composer
from fracaug_tf.layers.core.recordings import BankLayer, DonorLayer
from fracaug_tf.layers.core.shapes import Domain
from fracaug_tf.layers.crops import USUAL_SECONDS, CenterCrop
from fracaug_tf.recipes.features import FEATURE_KEYS, complete_features

# Layers get these from the data, not from the recipe.
SUPPLIED = ("sample_rate", "num_classes", "time_axis")


@dataclass(frozen=True)
class Stage:
    """A layer's recipe name and settings. A composer also has `layers`."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    layers: tuple[Stage, ...] = ()

    @classmethod
    def from_layer(cls, layer: AudioLayer) -> Stage:
        settings = {
            key: value
            for key, value in layer.settings.items()
            if key not in SUPPLIED
            and (value is not None or key in ("interval_seconds", "num_frames"))
        }
        if isinstance(layer, BankLayer) and layer.bank and not layer.bank.class_names:
            if layer.bank.folder is None:
                raise layer.error("a recipe names its recordings by folder. Use load_bank.")
            settings["folder"] = str(layer.bank.folder)
        if isinstance(settings.get("strength"), tuple):
            raise layer.error(
                "a recipe's strength is one number. For a clean end, use clean_steps."
            )
        inner = layer.layers if isinstance(layer, Composer) else ()
        return cls(layer.recipe_name, settings, tuple(map(cls.from_layer, inner)))

    @property
    def layer_class(self) -> Any:
        return LAYERS[self.name]

    @property
    def uses_training_clips(self) -> bool:
        if self.name == "background_noise":
            return "folder" not in self.settings
        return issubclass(self.layer_class, DonorLayer)

    def walk(self) -> Iterator[Stage]:
        yield self
        for stage in self.layers:
            yield from stage.walk()

    def holds(self, test: Callable[[Any], bool]) -> bool:
        """Whether `test` is true of the class of this stage or of one inside it."""
        inner = (stage.layer_class for stage in self.walk())
        return any(test(layer) for layer in inner if not issubclass(layer, Composer))

    def mapped(self, change: Callable[[Stage], dict[str, Any]]) -> Stage:
        """A copy with the settings that `change` returns, for this stage and then those inside."""
        settings = self.settings | change(self)
        return Stage(self.name, settings, tuple(stage.mapped(change) for stage in self.layers))

    def to_data(self) -> Any:
        settings = {k: list(v) if isinstance(v, tuple) else v for k, v in self.settings.items()}
        if issubclass(self.layer_class, Composer):
            layers = [stage.to_data() for stage in self.layers]
            return {self.name: settings | {"layers": layers} if settings else layers}
        return {self.name: settings} if settings else self.name


@functools.lru_cache(maxsize=2)
def _folder_bank(folder: str, sample_rate: int, fingerprint: str) -> Bank:
    return load_bank(folder, sample_rate)


# Searches and comparisons build many recipes in a row on one training split.
_training_bank = functools.lru_cache(maxsize=1)(donor_bank)


@functools.lru_cache(maxsize=8)
def _content_fingerprint(paths: tuple[Path, ...], stamps: tuple) -> str:
    return storage.file_fingerprint(paths)


def _folder_fingerprint(folder: str) -> str:
    """Reads the recordings again only if one of them has been touched."""
    paths = tuple(audio_files(Path(folder)))
    stamps = tuple((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, paths))
    return _content_fingerprint(paths, stamps)


class Origin(NamedTuple):
    """The data that a recipe was made on: its own rate and length, and the clips that tuned it."""

    sample_rate: int
    seconds: float
    clips: str = ""


@dataclass(frozen=True)
class Recipe:
    """What to do to a clip on its way into a model. `load_recipe` and `tune` return one.

    Attributes:
        stages: The layers. `Spectrogram` and `Mel` are added where they are missing.
        features: Settings such as `num_mels`, for every stage that takes them.
        copies: Trains on this many fixed versions of each clip rather than fresh draws.
        sample_rate: With `seconds`, how data is loaded for this recipe.
        clean_steps: `train`, `tune` and `compare` end on this many steps without augmentation,
            or half of all steps if that is fewer.
        clean_share: The same as a share of the steps. The larger of the two holds.
        made_on: Set by `tune` and `train`. The rate and length then hold for such data alone.
        tuning: In the recipe that `tune` returns, the content of `trials.json`: every trial's
            score, and under `"best"` the winner's `"values"` and `"model_values"`.
    """

    stages: tuple[Stage, ...] = ()
    features: dict[str, Any] = field(default_factory=dict)
    copies: int | None = None
    sample_rate: int | None = None
    seconds: float | None = None
    name: str = field(default="recipe", compare=False)
    clean_steps: int = 0
    made_on: Origin | None = None
    tuning: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    clean_share: float = 0.0

    def walk(self) -> Iterator[Stage]:
        for stage in self.stages:
            yield from stage.walk()

    def mapped(self, change: Callable[[Stage], dict[str, Any]]) -> Recipe:
        return replace(self, stages=tuple(stage.mapped(change) for stage in self.stages))

    def with_noise(self, folder: Path | None) -> Recipe:
        """With this folder, if any, as the background noise."""
        setting = {"folder": str(folder.absolute())} if folder else {}
        return self.mapped(lambda stage: setting if stage.name == "background_noise" else {})

    @property
    def is_waveform(self) -> bool:
        """Whether it has stages, and all of them give waveforms."""
        spectral = (stage.holds(_needs_spectrum) for stage in self.stages)
        return bool(self.stages) and not any(spectral)

    @property
    def uses_training_clips(self) -> bool:
        return any(stage.uses_training_clips for stage in self.walk())

    def to_data(self) -> dict[str, Any]:
        keys = ("sample_rate", "seconds", "copies", "clean_steps", "clean_share", "features")
        optional = {key: getattr(self, key) for key in keys}
        return {
            "version": storage.FORMAT_VERSION,
            **{key: value for key, value in optional.items() if value},
            "stages": [stage.to_data() for stage in self.stages],
        } | ({"made_on": self.made_on._asdict()} if self.made_on else {})

    def to_yaml(self) -> str:
        return yaml.safe_dump(
            self.to_data(), sort_keys=False, default_flow_style=None, allow_unicode=True
        )

    def save(self, path: storage.PathLike) -> None:
        """Writes a file that `load_recipe` and `--recipe` accept."""
        storage.write_text(Path(path), self.to_yaml())

    def fingerprint(self) -> str:
        """Changes with any setting, and with the recordings in a stage's folder."""
        return storage.fingerprint([self.to_data(), self.folder_fingerprints()])

    def folder_fingerprints(self) -> list[str]:
        folders = [stage.settings["folder"] for stage in self.walk() if "folder" in stage.settings]
        return list(map(_folder_fingerprint, folders))

    def without_augmentation(self) -> Recipe:
        """The same features, with nothing drawn."""
        kept: list[Stage] = []
        for stage in self.walk():
            if issubclass(stage.layer_class, Mel):
                stage = Stage("mel")
            elif plain := stage.layer_class.plain_class():
                own = {key: value for key, value in stage.settings.items() if key in plain.rules}
                stage = Stage(plain.recipe_name, own)
            repeated = stage.name in ("spectrogram", "mel") and stage.name in (s.name for s in kept)
            if not (stage.layer_class.is_random or repeated):
                kept.append(stage)
        stages = () if kept == [Stage("mel")] else tuple(kept)
        features = self._stated_features()
        return Recipe(
            stages, features, None, self.sample_rate, self.seconds, "none", made_on=self.made_on
        )

    def for_encoder(self, features: dict[str, Any] | None, title: str) -> Recipe:
        """With the features that an encoder was trained on. None: it takes waveforms."""
        if features is None:
            if self.stages and not self.is_waveform:
                raise ValueError(
                    f"The encoder {title} takes waveforms, and the recipe {self.name!r} works on "
                    "spectrograms. Use the recipe waveform, or other layers on waveforms."
                )
            return self
        usual = {"min_hz": 0, "log": True} | features
        for key, value in self._stated_features().items():
            if value != usual.get(key):
                raise ValueError(
                    f"The encoder {title} needs {key}={usual.get(key)}, and the recipe "
                    f"{self.name!r} sets {value}. Leave its features out."
                )
        return replace(self, features=features)

    def _stated_features(self) -> dict[str, Any]:
        """A setting given on one feature stage holds for the others too."""
        own = [s.settings for s in self.walk() if issubclass(s.layer_class, Spectrogram | Mel)]
        stated = self.features | {k: v for settings in reversed(own) for k, v in settings.items()}
        return {key: stated[key] for key in FEATURE_KEYS if key in stated}

    def build(
        self,
        training: Corpus | None = None,
        *,
        sample_rate: int | None = None,
        seconds: float | None = None,
        features: bool = True,
        banks: bool = True,
        compact: bool = False,
        steps: int | None = None,
    ) -> Compose:
        """Makes the layers, from waveform to model input.

        Args:
            training: The training split, which gives the rate, length, classes and donors. Of a
                whole corpus, the donors are its default split's training clips.
            sample_rate: With `seconds`, for use without a corpus.
            features: False leaves out the added `Spectrogram` and `Mel`.
            banks: False reads no recordings; the layers can then be inspected but not trained.
            compact: Features that the recipe leaves open are the smaller ones of `compact_cnn`.
            steps: How many batches you will train on. The layers then turn themselves off for the
                recipe's clean last steps.
        """
        rate = training.sample_rate if training else sample_rate or self.sample_rate
        if rate is None:
            raise ValueError("A recipe needs a sample rate. Pass a corpus or sample_rate.")
        seconds = training.seconds if training else seconds or self.seconds
        stages = self.with_features().stages if features else self.stages
        for crop in (stage for stage in self.walk() if issubclass(stage.layer_class, CenterCrop)):
            seconds = crop.settings.get("seconds", USUAL_SECONDS)
        samples = None if seconds is None else round(seconds * rate)
        shared = complete_features(self._stated_features(), rate, samples, compact)
        shared |= {"sample_rate": rate, "num_classes": training.num_classes if training else None}

        def bank_for(stage: Stage) -> Bank:
            if folder := stage.settings.get("folder"):
                return _folder_bank(folder, rate, _folder_fingerprint(folder))
            if training is None or not stage.uses_training_clips:
                needed = "a training corpus" if stage.uses_training_clips else "a 'folder' setting"
                raise ValueError(f"The stage {stage.name} needs recordings. Give it {needed}.")
            return _training_bank(training)

        def make(stage: Stage) -> AudioLayer:
            layer_class = stage.layer_class
            settings = {k: v for k, v in stage.settings.items() if k != "folder"}
            if issubclass(layer_class, Composer):
                return layer_class(list(map(make, stage.layers)), **settings)
            known = layer_class.all_rules().keys()
            if layer_class.takes == Domain.WAVEFORM:
                known -= {"min_hz", "max_hz"}
            layer = layer_class(**{k: v for k, v in shared.items() if k in known} | settings)
            if banks and isinstance(layer, BankLayer):
                layer.attach(bank_for(stage))
            return layer

        end = steps - self.last_clean_steps(steps) if steps else 0
        schedule = {end - 1: 1, end: 0} if steps and end < steps else None
        return Compose(list(map(make, stages)), strength=schedule)

    def last_clean_steps(self, steps: int) -> int:
        return min(max(self.clean_steps, round(self.clean_share * steps)), steps // 2)

    def with_features(self) -> Recipe:
        """With `spectrogram` and `mel` added where they are missing."""
        stages = list(self.stages)

        def after_last(test: Callable[[Any], bool]) -> int:
            return max((i + 1 for i, stage in enumerate(stages) if stage.holds(test)), default=0)

        def add(name: str, before: Callable[[Any], bool]) -> None:
            place = after_last(before)
            if not any(stage.holds(lambda c: issubclass(c, LAYERS[name])) for stage in stages):
                stages.insert(place, Stage(name))

        add("spectrogram", lambda layer: layer.takes == Domain.WAVEFORM)
        add("mel", lambda layer: issubclass(layer, Spectrogram))
        return replace(self, stages=tuple(stages))


def _needs_spectrum(layer_class: Any) -> bool:
    spectral = layer_class.takes not in (Domain.WAVEFORM, Domain.ANY)
    return spectral or issubclass(layer_class, Spectrogram)
