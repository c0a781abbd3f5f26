"""Makes `targets` and labels over time follow the audio.

`targets` has the audio's form, so it goes through the layer's own maths with the same parameters.
Labels have a frame rate of their own. For them a layer that moves time returns, under `ORIGINS`, a
function from `(batch, n)` steps of its output to the steps of its input that they come from. A
layer that changes the size of a step returns `FRAME_STEPS` too, and maps float64 places instead.
"""

import enum
from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core import compiling
from fracaug_tf.layers.core.shapes import FRAME_FIELDS, TARGETS, Batch, BatchFunction
from fracaug_tf.ops.tensors import Origins, Size, dim, per_example

ORIGINS = "origins"
# For each row, how many steps of the audio one frame of the labels spans.
FRAME_STEPS = "frame_steps"
_GUIDE = "guide"
# A chain of moves works on parts of frames, so that rounding to whole ones does not add up.
_PARTS = 15


class Follows(enum.Enum):
    """What a layer does to `targets` and to `frame_labels`, in the words of the reference."""

    NOTHING = "stay clean", "stay"
    SOUND = "change as the audio does", "stay"
    TIME = "move with the audio", "move with it"
    MIXTURE = "are mixed as the audio is", "are mixed by the same shares"
    BACKGROUND = "stay clean", "gain the other clip's"
    DONOR = "get the same insertion", "take the donor's class"

    @property
    def changes_targets(self) -> bool:
        return self not in (Follows.NOTHING, Follows.BACKGROUND)


def guide(batch: Batch) -> tf.Tensor:
    """The audio, also during the targets' turn. A layer that measures the sound measures this."""
    return batch.get(_GUIDE, batch["audio"])


def changes(batch: Batch, on_audio: BatchFunction, on_targets: BatchFunction) -> Batch:
    """The fields that `on_audio` changes, and with them those that follow."""
    result = dict(on_audio(batch))
    if TARGETS in batch:
        own = on_targets(batch | {"audio": batch[TARGETS], _GUIDE: batch["audio"]})
        result |= {TARGETS: own["audio"]} if "audio" in own else {}
    if origins := result.pop(ORIGINS, None):
        places = origins if FRAME_STEPS in result else _as_places(origins)
        for key in batch.keys() & FRAME_FIELDS:
            result[key] = _moved(batch[key], places, batch, batch | result)
    return result


def _as_places(origins: Origins) -> Origins:
    def places(times: tf.Tensor) -> tf.Tensor:
        steps = tf.maximum(tf.floor(times), 0)
        # The part of a step matters where the labels are finer than a spectrogram's frames.
        return tf.cast(origins(tf.cast(steps, tf.int32)), tf.float64) + times - steps

    return places


def _moved(labels: tf.Tensor, places: Origins, before: Batch, after: Batch) -> tf.Tensor:
    """Each frame takes the label at the origin of its centre. Where silence came in, it is zero."""
    frames = tf.cast(tf.range(dim(labels, 1)), tf.float64)
    old_size, old_end, size, end = (
        tf.cast(batch[key], tf.float64)[:, None]
        for batch in (before, after)
        for key in (FRAME_STEPS, "lengths")
    )
    starts = frames * size
    source = places(tf.minimum(starts + size / 2, end - tf.minimum(size, 1) / 2))
    index = tf.clip_by_value(tf.cast(source / old_size, tf.int32), 0, dim(labels, 1) - 1)
    sounding = (starts < end) & (source >= 0) & (source < old_end)
    padding = (starts >= end) & (frames * old_size >= old_end)
    rest = tf.where(per_example(padding, labels), labels, tf.zeros_like(labels))
    return tf.where(per_example(sounding, labels), tf.gather(labels, index, batch_dims=1), rest)


def at_frames(values: tf.Tensor, batch: Batch, labels: tf.Tensor) -> tf.Tensor:
    """`(batch, steps)` values at the centre of each label frame. It broadcasts against `labels`."""
    steps = frame_centres(batch, labels)
    picked = tf.gather(values, tf.minimum(steps, dim(values, 1) - 1), batch_dims=1)
    return per_example(picked, labels)


def frame_centres(batch: Batch, labels: tf.Tensor) -> tf.Tensor:
    frames = tf.cast(tf.range(dim(labels, 1)), tf.float64)
    return tf.cast((frames + 0.5) * batch[FRAME_STEPS][:, None], tf.int32)


def frames_inside(batch: Batch, labels: tf.Tensor) -> tf.Tensor:
    return per_example(frame_centres(batch, labels) < batch["lengths"][:, None], labels)


def require_class_columns(layer: Any, batch: Batch, classes: int | None = None) -> None:
    """Class numbers cannot be combined."""
    labels = batch.get("frame_labels")
    if labels is not None and (labels.shape.rank != 3 or classes not in (None, labels.shape[2])):
        raise layer.error(
            f"it combines frame_labels, so they must be (batch, frames, {classes or 'classes'}). "
            f"Received shape {labels.shape}. Give each class a column."
        )


def prepare(layer: Any, batch: Batch, spacing: int) -> tuple[Size, int]:
    """Checks what follows, and gives the labels in `batch` the room that the layer needs.

    Returns how many frames must come out, and into how many parts each has been divided.
    """
    steps = dim(batch["audio"], 1)
    if TARGETS in batch:
        own = dim(batch[TARGETS], 1)
        layer.require(tf.equal(own, steps), "targets must be as long as the audio:", own, steps)
    if not (keys := [key for key in FRAME_FIELDS if key in batch]):
        return None, 1
    frames, others = dim(batch[keys[0]], 1), dim(batch[keys[-1]], 1)
    layer.require(tf.equal(frames, others), "the weights must match frame_labels:", others, frames)
    several = sum(inner.follows == Follows.TIME for inner in layer.walk()) > 1
    parts = _PARTS if several and not tf.get_static_value(frames >= steps) else 1
    span = tf.cast(steps, tf.float64) / tf.cast(frames * parts, tf.float64)
    batch[FRAME_STEPS] = tf.fill([dim(batch["audio"], 0)], span)
    crops = [inner.fixed_samples for inner in layer.walk() if inner.fixed_samples] or [None]
    room = tf.maximum(_frames_for(max(crops), frames, steps), frames)
    room = compiling.bucket(room, spacing) if spacing else room
    for key in keys:
        roomy = compiling.pad_axis(batch[key], 1, room)
        batch[key] = tf.repeat(roomy, parts, axis=1) if parts > 1 else roomy
    return _frames_for(crops[-1], frames, steps), parts


def _frames_for(samples: int | None, frames: Size, steps: Size) -> Size:
    """How many label frames a row has once its `steps` are cut or padded to `samples`."""
    if samples is None:
        return frames
    if isinstance(frames, int) and isinstance(steps, int):
        return max((2 * samples * frames + steps) // (2 * steps), 1)
    frames, steps = (tf.cast(size, tf.int64) for size in (frames, steps))
    return tf.cast(tf.maximum((2 * samples * frames + steps) // (2 * steps), 1), tf.int32)
