"""Running a program under the profiler, and printing one summary for the whole job."""

import contextlib
import functools
import os
import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from warplens.record.options import Options
from warplens.report.text.progress import Progress, is_routine
from warplens.store.folder import SUFFIX, Member

if TYPE_CHECKING:
    from warplens.model.profile import Profile
    from warplens.record.run import Recording

# Beyond this, reading every rank would keep a large allocation waiting.
_MOST_RANKS_SUMMARISED = 512
_REPORTERS = ("warplens.opening", "warplens.report.text.terminal")


def profile_and_print(
    command: list[str],
    options: Options,
    output: Path | None,
    force: bool,
    brief: bool = False,
) -> int:
    """Returns the program's exit status."""
    from warplens.record.run import record_share
    from warplens.record.supervise.launchers import find_member

    member = find_member(os.environ, command)
    summaries: list[tuple[Profile, str]] = []
    with contextlib.closing(Progress(sys.stderr)) as progress:

        def drafted(profile: "Profile") -> None:
            if not (member or brief):
                summaries[:] = [(profile, _summary(profile))]

        def saved(run: "Recording", profile: "Profile") -> None:
            progress.close()
            summary = next((text for draft, text in summaries if draft is profile), None)
            print_outcome(run, profile, brief, summary)

        _, profile = record_share(
            command,
            options,
            output or default_folder(command),
            force,
            functools.partial(_for_member, progress, member) if member else progress,
            member=member,
            numbered=output is None and not force,
            saved=saved,
            reporters=_REPORTERS,
            drafted=drafted,
        )
    return profile.exit_status or 0


def _tell(text: str) -> None:
    print(f"warplens: {text}", file=sys.stderr, flush=True)


def _for_member(progress: Progress, member: Member, text: str) -> None:
    if not is_routine(text):
        progress(f"rank {member.name}: {text}")
    elif member.name == "0":
        progress(text)


def _summary(profile: "Profile") -> str:
    from warplens.report.text import terminal
    from warplens.report.text.console import make_console

    console = make_console(stderr=True)
    with console.capture() as captured:
        terminal.print_summary(console, profile)
    return captured.get()


def print_outcome(
    run: "Recording", profile: "Profile", brief: bool, summary: str | None = None
) -> None:
    """`summary` is the profile's, if it has been laid out already."""
    from warplens.opening import open_profile
    from warplens.report.text.console import make_console, safe
    from warplens.store.endings import elect

    member, folder = run.claim.member, run.claim.folder
    report = f"warplens report {shlex.quote(str(folder))}"
    failures = [w.message for w in profile.warnings if w.id in ("not-saved", "records-unreadable")]
    if member:
        for message in failures:
            _tell(f"rank {member.name}: {message}")
        if not run.is_last:
            if elect(run.claim, "first"):
                _tell(f"rank {member.name} is the first of {member.size:,} to end. See: {report}")
            return
        if member.size > _MOST_RANKS_SUMMARISED:
            _tell(f"all {member.size:,} ranks have ended. See: {report}")
            return
        profile = open_profile([folder], merged=True)
    if brief:
        from warplens.report.brief.report import report_brief

        # On a line of its own, even if the program left one unfinished.
        print(f"\n{report_brief(profile, [folder], profile.requested)}", file=sys.stderr)
        return
    console = make_console(stderr=True)
    with console.capture() as ending:
        where = f"{'' if failures else 'Saved. '}To read it again: {report}"
        console.print(safe(where, "dim"), soft_wrap=True)
    # In one write, so that other ranks' output cannot cut into it.
    console.file.write(f"\n{summary or _summary(profile)}{ending.get()}")
    console.file.flush()


def default_folder(command: list[str]) -> Path:
    """The script's name for an interpreter, and otherwise the program's."""
    scripts = [word for word in command if word.endswith(".py")]
    stem = re.sub(r"[^\w.-]", "_", Path((scripts or command or [""])[0]).stem)
    return Path((stem or "profile") + SUFFIX)
