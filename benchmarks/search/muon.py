"""Muon (Jordan and others, 2024) for convolution kernels, with AdamW for the other weights."""

import keras
from keras import ops

_MOMENTUM = 0.9
# The Newton-Schulz polynomial that pushes every singular value towards 1.
_A, _B, _C = 3.4445, -4.775, 2.0315


def _orthogonal(matrix):
    matrix = matrix / (ops.sqrt(ops.sum(matrix * matrix)) + 1e-7)
    for _ in range(5):
        gram = ops.transpose(matrix) @ matrix
        matrix = _A * matrix + matrix @ (_B * gram + _C * gram @ gram)
    return matrix


class Muon(keras.optimizers.AdamW):
    def update_step(self, gradient, variable, learning_rate):
        if len(variable.shape) < 3:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        moved = _MOMENTUM * momentum + gradient
        self.assign(momentum, moved)
        matrix = ops.reshape(gradient + _MOMENTUM * moved, (-1, variable.shape[-1]))
        # This size matches AdamW's usual step, so that both take one learning rate.
        size = 0.2 * max(matrix.shape) ** 0.5 * learning_rate
        self.assign_sub(variable, size * ops.reshape(_orthogonal(matrix), variable.shape))
