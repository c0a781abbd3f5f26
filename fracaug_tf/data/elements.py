"""Takes a dataset's elements, in any of Keras's forms, through a function of one dict."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from fracaug_tf.layers import AudioLayer
from fracaug_tf.layers.composers import Composer
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.shapes import Layout, as_fields
from fracaug_tf.layers.settings import Choice
from fracaug_tf.ops.tensors import as_float

_ROLES = Choice((None, "labels", "targets", "frame_labels"))
# So many neighbouring classes are hardly ever all present. So many frames of one event are.
_RUN = 5
_UNEXPLAINED = (
    "y seems to have a time axis, and would be left behind as the audio changes. Tell map_fn or "
    "augment_dataset what it is: y='targets' for a clean waveform or spectrogram, "
    "y='frame_labels' for labels over time, or y='labels' to leave it as it is. Received shape"
)


def through(
    layer: AudioLayer,
    function: Callable[[Any], Any],
    element: tuple,
    y: str | None,
    augments: bool = True,
) -> Any:
    """Calls `function` on `x`, `(x, y)` or `(x, y, weight)`, and returns the same form."""
    first, *rest = element
    if layer.cleaned("y", y, _ROLES) and not rest:
        raise ValueError(f"y={y!r} names the second part of (x, y). Received elements of one part.")
    if not rest:
        return function(first)
    if len(rest) > 2:
        raise ValueError(
            f"Elements must be x, (x, y), (x, y, weight) or a dict. Received {len(element)} parts."
        )
    own = dict(first) if isinstance(first, Mapping) else {"audio": first}
    per_frame = (
        y == "frame_labels" and rest[1:] and len(rest[1].shape) > _layout(layer, own).batched
    )
    names = [y or "labels", "frame_weights" if per_frame else "sample_weights"][: len(rest)]
    if y is None and any(_may_leave_y_behind(inner, augments) for inner in layer.walk()):
        for part in tf.nest.flatten(rest[0]):
            _refuse_time_axis(layer, own, part)
    result = function(own | dict(zip(names, rest, strict=True)))
    first = {key: result[key] for key in own} if isinstance(first, Mapping) else result["audio"]
    return (first, *(result[name] for name in names))


def _may_leave_y_behind(layer: AudioLayer, augments: bool) -> bool:
    if isinstance(layer, Composer) or layer.follows == Follows.NOTHING:
        return False
    return (augments and layer.is_random) or (
        layer.takes == layer.gives and layer.acts_when_off({})
    )


def _layout(layer: AudioLayer, fields: dict[str, Any]) -> Layout:
    shape = as_fields(fields, type(layer).__name__)["audio"].shape
    return Layout.of(tf.TensorShape(shape), layer.takes, layer.time_last, type(layer).__name__)


def _refuse_time_axis(layer: AudioLayer, fields: dict[str, Any], y: Any) -> None:
    if not tf.is_tensor(y) or y.shape.rank is None or y.dtype == tf.string:
        return
    layout = _layout(layer, fields)
    sizes, steps = y.shape.as_list()[layout.batched :], fields["audio"].shape[layout.time_axis]
    if (
        len(sizes) > 1
        or (sizes == [steps] and not layout.spectral)
        or isinstance(y, tf.RaggedTensor)
    ):
        raise layer.error(f"{_UNEXPLAINED} {y.shape}.")
    if sizes and (sizes[0] or _RUN) >= _RUN:
        # Only the values tell frames from classes: one-hot and mixed rows add up to 1.
        rows = tf.reshape(as_float(y), [-1, tf.shape(y)[-1]])
        present = tf.cumsum(tf.pad(as_float(rows >= 0.5), [[0, 0], [1, 0]]), axis=1)
        runs = present[:, _RUN:] - present[:, :-_RUN] == _RUN
        layer.require(~runs, _UNEXPLAINED, tf.shape(y))
