"""Layers that mix each example with another in its batch, labels included."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core import following
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.recordings import class_numbers
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import FOLLOWERS, FRAME_FIELDS, Batch, Domain
from fracaug_tf.layers.masks import StripedLayer
from fracaug_tf.layers.settings import FLAG, Choice, Number, Span
from fracaug_tf.ops import patches
from fracaug_tf.ops.tensors import as_float, dim, per_example


def _mix(values: tf.Tensor, partner: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    return values + per_example(share, values) * (tf.gather(values, partner) - values)


def sample_partner(draws: Draws, batch: Batch) -> tf.Tensor:
    """For each row, the number of another."""
    count = dim(batch["audio"], 0)
    return (tf.range(count) + 1 + draws.below("partner", count - 1)) % count


class MixingLayer(RandomLayer):
    """Class numbers become one-hot rows, with augmentation off too, so one loss serves both."""

    follows = Follows.MIXTURE
    rules = {"num_classes": Number(2, 10**6, whole=True, optional=True)}
    mixes_examples = True
    extra_fields: tuple[str, ...] = ("labels", "sample_weights")

    def __init__(self, *, num_classes: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(num_classes=num_classes)

    def check(self, batch: Batch, training: bool) -> None:
        if not self.extra_fields:
            return
        following.require_class_columns(self, batch)
        labels = batch.get("labels")
        if labels is None and training and not batch.keys() & FOLLOWERS:
            raise self.error(
                "labels must be mixed too, and none came. Pass {'audio': x, 'labels': y}, or use "
                "it in tf.data through augment_dataset rather than inside a model."
            )
        if labels is None:
            return
        if labels.dtype == tf.string:
            raise self.error("labels must be numbers. Received text. Number the classes first.")
        values = as_float(labels)
        whole = values == tf.round(values)
        if self._are_class_numbers(labels):
            if self.num_classes is None:
                raise self.error(
                    "whole-number labels need num_classes. Give it, or one-hot labels."
                )
            known = whole & (values >= 0) & (values < self.num_classes)
            self.require(known, "labels must be whole numbers below num_classes. Received", labels)
        elif labels.shape.rank == 1:
            self.require(
                ~(tf.reduce_all(whole) & tf.reduce_any(values > 1)),
                "these labels look like class numbers, which cannot be averaged. Give num_classes, "
                "or the shape (batch, 1) to quantities. Received",
                labels,
            )

    def acts_when_off(self, batch: Batch) -> bool:
        return bool(batch.keys() & {"labels", *FRAME_FIELDS}) and bool(self.extra_fields)

    def features(self, batch: Batch) -> Batch:
        mixed = self.extra_fields and (*self.extra_fields, *FRAME_FIELDS)
        fields = {key: as_float(batch[key]) for key in mixed if key in batch}
        if "labels" in fields and self._are_class_numbers(batch["labels"]):
            fields["labels"] = tf.one_hot(class_numbers(batch["labels"]), self.num_classes)
        return fields

    def _are_class_numbers(self, labels: tf.Tensor) -> bool:
        one_each = labels.shape.rank == 1 or labels.shape[1:] == [1]
        return one_each and (labels.dtype.is_integer or self.num_classes is not None)


@register("mixup")
class MixUp(MixingLayer):
    """Blends each waveform or spectrogram, and its label, with another (Zhang and others, 2018).

    It needs batches with `labels`, so it belongs in tf.data. An example keeps the larger share.

    Args:
        alpha: Of the Beta distribution of shares. Small values mix little; 1 is uniform.
        num_classes: Needed for class numbers, of any type, which become one-hot.
        keep_labels: Blends the audio alone, as noise would be. It then needs no labels, and works
            inside a model.

    Example:
        >>> batch = {"audio": np.ones((4, 100, 64)), "labels": np.array([0, 1, 2, 0])}
        >>> fa.MixUp(num_classes=3)(batch, training=True)["labels"].shape
        TensorShape([4, 3])
    """

    rules = {"alpha": Number(0.01, 100, search=(0.1, 1.0)), "keep_labels": FLAG}
    takes = Domain.ANY
    has_degrees = True

    def __init__(self, alpha: float = 0.2, *, keep_labels: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(alpha=alpha, keep_labels=keep_labels)
        if self.keep_labels:
            self.extra_fields, self.follows = (), Follows.NOTHING

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        share = draws.beta("share", self.alpha)
        return {
            "partner": sample_partner(draws, batch),
            "share": draws.times_strength(tf.minimum(share, 1 - share)),
        }

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        partner, share = parameters["partner"], parameters["share"]
        fields = self.features(batch) | {"audio": batch["audio"]}
        return {key: _mix(part, partner, share) for key, part in fields.items()} | {
            "lengths": tf.maximum(batch["lengths"], tf.gather(batch["lengths"], partner)),
        }


@register("specmix")
class SpecMix(MixingLayer, StripedLayer):
    """Takes regions from another spectrogram and mixes labels by area (Kim and others, 2021).

    It needs batches with `labels`, so it belongs in tf.data. Its stripes are set as in
    `SpecAugment`.

    Args:
        mode: `"specmix"` takes whole stripes; `"cutmix"` takes one rectangle of uniform area.
        num_classes: Needed for class numbers, of any type, which become one-hot.

    Example:
        >>> batch = {"audio": np.ones((4, 100, 64)), "labels": np.eye(4)}
        >>> fa.SpecMix(mode="cutmix")(batch, training=True)["audio"].shape
        TensorShape([4, 100, 64])
    """

    rules = {"mode": Choice(("specmix", "cutmix"))}

    def __init__(
        self,
        mode: str = "specmix",
        *,
        num_time_masks: int = 2,
        num_frequency_masks: int = 2,
        time_fraction: Span = (0.0, 0.2),
        frequency_fraction: Span = (0.0, 0.2),
        **kwargs: Any,
    ) -> None:
        super().__init__(
            num_time_masks=num_time_masks,
            num_frequency_masks=num_frequency_masks,
            time_fraction=time_fraction,
            frequency_fraction=frequency_fraction,
            **kwargs,
        )
        self.configure(mode=mode)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        partner = {"partner": sample_partner(draws, batch)}
        if self.mode == "specmix":
            return partner | super().sample(draws, batch)
        side = tf.sqrt(draws.times_strength(draws.uniform("area", count=1)))
        places = {name: draws.uniform(name, count=1) for name in ("time_place", "frequency_place")}
        return partner | places | {"time_fraction": side, "frequency_fraction": side}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        image, lengths, partner = batch["audio"], batch["lengths"], parameters["partner"]
        shape = {name: value for name, value in parameters.items() if name != "partner"}
        shared = tf.minimum(lengths, tf.gather(lengths, partner))
        taken = patches.stripes(image, shared, **shape, crossings_only=self.mode == "cutmix")
        share = patches.clip_mean(as_float(taken), lengths)[:, 0, 0, 0]
        by_frame = tf.reduce_mean(as_float(taken), (1, 3))
        result = {"audio": tf.where(taken, tf.gather(image, partner), image)}
        for key, part in self.features(batch).items():
            own = following.at_frames(by_frame, batch, part) if key in FRAME_FIELDS else share
            result[key] = _mix(part, partner, own)
        return result
