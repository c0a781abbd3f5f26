"""The optimiser of `compact_cnn`."""

import math
from typing import Any

import keras
from keras import ops

_MOMENTUM, _ADAM_MOMENTUM = 0.9, 0.999
_WARM_UP = 0.1
# The Newton-Schulz polynomial that pushes every singular value towards 1.
_A, _B, _C = 3.4445, -4.775, 2.0315


def orthogonal(matrix: Any) -> Any:
    """Nearly `U @ V.T` of the matrix's singular value decomposition."""
    matrix = matrix / (ops.sqrt(ops.sum(matrix * matrix)) + 1e-7)
    for _ in range(5):
        gram = ops.transpose(matrix) @ matrix
        matrix = _A * matrix + matrix @ (_B * gram + _C * gram @ gram)
    return matrix


@keras.saving.register_keras_serializable("fracaug_tf")
class Muon(keras.optimizers.Optimizer):
    """Muon (Jordan and others, 2024) for convolution kernels, and Adam for the other weights.

    Over `steps` the rate warms up and then falls along a cosine. That is a factor on
    `learning_rate` rather than a Keras schedule, so that callbacks can still set it.
    """

    def __init__(
        self, learning_rate: float = 0.01, steps: int = 1, kernel_decay: float = 0.05, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.steps, self.kernel_decay = steps, kernel_decay

    def build(self, variables: Any) -> None:
        if self.built:
            return
        super().build(variables)
        self._means = [self.add_variable_from_reference(v, "mean") for v in variables]
        self._squares = [self.add_variable_from_reference(v, "square") for v in variables]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        # Despite its name, Keras documents this method for optimisers of your own.
        index, count = self._get_variable_index(variable), ops.cast(self.iterations + 1, "float32")
        mean, square = self._means[index], self._squares[index]
        moved = _MOMENTUM * mean + (1 - _MOMENTUM) * gradient
        self.assign(mean, moved)
        if len(variable.shape) > 2:
            ahead = _MOMENTUM * moved + (1 - _MOMENTUM) * gradient
            matrix = ops.reshape(ahead, (-1, variable.shape[-1]))
            # This size matches Adam's usual step, so that both take one learning rate.
            step = 0.2 * max(matrix.shape) ** 0.5 * ops.reshape(orthogonal(matrix), variable.shape)
        else:
            squared = _ADAM_MOMENTUM * square + (1 - _ADAM_MOMENTUM) * gradient * gradient
            self.assign(square, squared)
            spread = ops.sqrt(squared / (1 - _ADAM_MOMENTUM**count)) + 1e-7
            step = moved / (1 - _MOMENTUM**count) / spread
        if len(variable.shape) > 1:
            step += self.kernel_decay * variable
        self.assign_sub(variable, learning_rate * self._share(count) * step)

    def _share(self, count: Any) -> Any:
        done = ops.minimum((count - 0.5) / self.steps, 1.0)
        falling = (1 + ops.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
        return ops.where(done < _WARM_UP, done / _WARM_UP, falling)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"steps": self.steps, "kernel_decay": self.kernel_decay}
