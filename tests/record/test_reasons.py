"""A remedy for missing counters must work for the command that made the profile."""

import pytest
from profiles import kernel

from warplens.metrics.request import Request
from warplens.record.decode.reasons import why_pooled, why_uncounted
from warplens.record.options import Options

RUN, ENOUGH, CAPTURE = (Options(Request(), **o) for o in ({}, {"enough": True}, {"attaches": True}))


def reason(options, launches=3, notes=(), is_minor=False):
    return why_uncounted(kernel(launches=launches), None, set(notes), 8, is_minor, False, options)[
        1
    ]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (RUN, "--replay kernel counts it"),
        (ENOUGH, "--replay kernel counts it without --enough"),
        (CAPTURE, "capture for longer, with -d"),
    ],
)
def test_too_few_launches(options, remedy):
    assert reason(options).endswith(f"needs 8 launches; {remedy}")


@pytest.mark.parametrize(
    ("options", "where"),
    [(RUN, ""), (ENOUGH, " without --enough"), (CAPTURE, " under warplens run")],
)
def test_a_replay_is_offered_where_it_is_possible(options, where):
    assert reason(options, is_minor=True).endswith(f"--replay kernel counts it{where}")
    assert why_pooled(options).endswith(f"--replay kernel counts each shape{where}")


@pytest.mark.parametrize("note", ["waits", "timed", "busy"])
def test_options_that_capture_lacks_are_said_to_be_runs(note):
    assert reason(CAPTURE, notes=[note]) == reason(RUN, notes=[note]) + " under warplens run"
    assert reason(ENOUGH, notes=[note]) == reason(RUN, notes=[note])


def test_a_program_that_runs_on_is_not_said_to_have_ended():
    said = [reason(options, launches=9).split(" before")[0] for options in (RUN, ENOUGH, CAPTURE)]
    assert said == ["the program ended", "the recording ended", "the recording ended"]
