"""The profile is made while Python shuts down, and must still hold whatever the program does then."""

import pytest
from conftest import cli, complete

LOOP = """
    import atexit, time
    atexit.register(lambda: at_exit())
    start()
    tick = Kernel("tick")
    for _ in range(40):
        tick()
"""
# Where the profile is by the time that the program's own handler, which runs last, is reached.
IS_DRAFTED = """
    def at_exit():
        import glob
        listings = os.environ["WARPLENS_SPOOL"] + "/../processes/*.json"
        deadline = time.monotonic() + 60
        while not glob.glob(listings) and time.monotonic() < deadline:
            time.sleep(0.01)
        print(len(glob.glob(listings)), "listed")
"""


@pytest.fixture
def ending(profile):
    def run(then="", **keywords):
        source = LOOP + IS_DRAFTED + f"        {then}\n"
        run = profile(source, "--replay", "rotate", start=False, **keywords)
        assert run.output.startswith("1 listed")
        return run

    return run


def test_the_draft_is_what_the_saved_profile_reports(ending):
    run = ending()
    assert complete(run.kernel("tick")) and run.warnings == {}
    assert run.profile.exit_status == 0 and run.profile.processes[0].complete
    assert cli("report", run.folder).stdout.strip() in run.summary


def test_launches_from_an_exit_handler_are_kept(ending):
    run = ending('tick(), Kernel("farewell")()')
    assert {k.name: k.launches for k in run.kernels} == {"tick": 41, "farewell": 1}
    assert "farewell" in run.summary and "launches-lost" not in run.warnings


def test_a_crash_in_an_exit_handler_is_still_told(ending):
    run = ending("import sys; sys.stdout.flush(); os.kill(os.getpid(), 9)", status=137)
    assert run.kernel("tick").launches == 40 and "incomplete" in run.warnings
