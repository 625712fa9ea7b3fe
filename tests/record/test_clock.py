import pytest

from warplens.record.supervise import clock


def test_overlapping_waits_are_left_out_once_even_if_one_fails(monkeypatch):
    now = 100
    monkeypatch.setattr(clock.time, "monotonic", lambda: now)
    recording = clock.RecordingClock()
    now += 1
    with pytest.raises(OSError), recording.stopped():
        now += 10
        with recording.stopped():
            now += 10
        now += 10
        assert recording.seconds() == 1
        raise OSError
    now += 2
    assert recording.seconds() == 3
