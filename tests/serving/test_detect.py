import json
import tracemalloc

import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import noise, read_csv, tone, write_wav

HZ = {"low": 300, "middle": 900, "high": 2000}
EVENTS = [(1.0, 1.45, "high"), (2.5, 5.0, "low"), (5.0, 7.0, "middle"), (7.4, 7.9, "high")]


def recording(path, events, seconds, rate=16000):
    audio = 0.1 * noise(seconds * rate)
    for start, end, label in events:
        sound = 0.3 * tone(HZ[label], end - start, rate)
        audio[round(start * rate) :][: len(sound)] += sound
    return write_wav(path, audio, rate)


def test_events_are_found_where_they_were_put(model, tmp_path):
    file = recording(tmp_path / "a.wav", EVENTS, 10)
    events = fa.detect(model, file, out=tmp_path / "a.csv")
    assert [event.label for event in events] == [label for *_, label in EVENTS]
    np.testing.assert_allclose([x[:2] for x in events], [x[:2] for x in EVENTS], atol=0.25)
    np.testing.assert_allclose(events[0][:2], EVENTS[0][:2], atol=0.04)
    assert [float(row["end"]) for row in read_csv(tmp_path / "a.csv")] == [x.end for x in events]
    with pytest.raises(FileExistsError, match=r"a\.png exists"):
        fa.detect(model, file, out=tmp_path / "a.json")
    fa.detect(model, file, out=tmp_path / "b.json", exclude=["high"])
    assert json.loads((tmp_path / "b.json").read_text())["events"] == [
        x._asdict() for x in events[1:3]
    ]
    fa.detect(model, file, out=tmp_path / "c.txt")
    start, end, label = (tmp_path / "c.txt").read_text().splitlines()[1].split("\t")
    assert (float(start), float(end), label) == events[1][:3]


def test_silence_holds_nothing_and_an_unbroken_sound_is_one_event(model, tmp_path):
    assert fa.detect(model, write_wav(tmp_path / "a.wav", np.zeros(8000), 8000)) == []
    events = fa.detect(model, recording(tmp_path / "b.wav", [(0, 3, "low")], 3))
    assert [event[:3] for event in events] == [(0, 3, "low")]


def test_memory_does_not_follow_the_recordings_length(model, tmp_path):
    peaks = []
    for minutes in (2, 10):
        file = recording(tmp_path / "a.wav", EVENTS, 60 * minutes, 8000)
        tracemalloc.start()
        assert len(fa.detect(model, file)) == len(EVENTS)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    "options, cause",
    [({"threshold": 0}, "above 0"), ({"hop_seconds": 2}, "0.5 s"), ({"out": "a.xlsx"}, ".csv or")],
)
def test_bad_settings_are_refused_before_the_file_is_opened(model, options, cause):
    with pytest.raises(ValueError, match=cause):
        fa.detect(model, "missing.wav", **options)
