"""Real encoders and simulated rooms, for test clips."""

import functools

import numpy as np
import scipy.signal

from fracaug_tf.serving.codecs import encoded


@functools.cache
def simulated_rooms(rate, count=24):
    """Impulse responses of box-shaped rooms by the image method, each from its direct sound."""
    import pyroomacoustics

    random, responses = np.random.default_rng(0), []
    for _ in range(count):
        size = random.uniform([3, 3, 2.4], [8, 6, 3.5])
        absorption, order = pyroomacoustics.inverse_sabine(random.uniform(0.25, 0.7), size)
        walls = pyroomacoustics.Material(absorption)
        room = pyroomacoustics.ShoeBox(size, rate, materials=walls, max_order=order)
        room.add_source(random.uniform(0.5, size - 0.5))
        room.add_microphone(random.uniform(0.5, size - 0.5))
        room.compute_rir()
        response = room.rir[0][0]
        responses.append(response[np.argmax(np.abs(response) > np.abs(response).max() / 10) :])
    return responses


def _through(codec, kbps):
    def change(audio, length, random, rate):
        return np.pad(encoded(audio[:length], rate, codec, kbps), (0, len(audio) - length))

    return change


def _in_a_room(audio, length, random, rate):
    rooms = simulated_rooms(rate)
    return scipy.signal.fftconvolve(audio, rooms[random.integers(len(rooms))])[: len(audio)]


CHANNELS = {"mp3": _through("mp3", 8), "opus": _through("opus", 6), "room": _in_a_room}
