"""Turning every process's records into the saved profile."""

import os
import shutil
from pathlib import Path

from warplens.analysis import add_advice
from warplens.model.profile import Profile, Warning
from warplens.nvidia.machine import Driver
from warplens.record import diagnosis
from warplens.record.decode.losses import is_empty, may_lack_launches
from warplens.record.drafts import Drafts
from warplens.record.options import Options
from warplens.record.outcome import requested_names
from warplens.record.supervise.conversation import Conversation, Shared
from warplens.store import contents
from warplens.store.endings import Ending, write_ending
from warplens.store.folder import RECORDS, Claim

_KEEP_RECORDS = "WARPLENS_KEEP_RECORDS"
_LONG_WORK_BYTES = 50 << 20


def save(
    claim: Claim,
    profile: Profile,
    shared: Shared,
    conversations: list[Conversation],
    drafts: Drafts,
    left: Warning | None = None,
) -> tuple[Profile, bool]:
    """Write this run's share. Returns it as `profile`, and whether the folder now has every share.

    `left` tells of processes that still run.
    Records are deleted only once their tables are written, so whatever fails here can be recovered.
    """
    claim.check_held()
    options, parts = shared.options, []
    warnings = [left] if left else []
    failures: list[Warning] = []
    for conversation in conversations:
        outcome = conversation.outcome
        if outcome.folder is None:
            warnings += map(diagnosis.collector_error, outcome.errors)
        elif part := _save_process(claim, profile, shared, conversation, drafts, failures):
            parts.append(part)
    if not (failures or left) and not any(kernels or may_lack_launches(p) for p, kernels in parts):
        copied = any(process.transfers for process, _ in parts)
        warnings.append(_nothing_ran(options, bool(conversations), copied, shared.driver.result()))
    profile.requested = requested_names((c.outcome for c in conversations), options)
    ending = Ending(not failures, profile.exit_status, profile.requested, warnings)
    try:
        whole = write_ending(claim, profile.command, ending)
    except OSError as error:
        whole = None
        failures.append(_not_saved(claim, error))
    if whole and whole.finished and not os.environ.get(_KEEP_RECORDS):
        shutil.rmtree(claim.target / RECORDS, ignore_errors=True)
    profile.warnings = [*warnings, *dict.fromkeys(failures)]
    if len(parts) == 1 and not profile.warnings and (drafted := drafts.profile_of(parts[0][0])):
        drafted.exit_status = profile.exit_status
        return drafted, whole is not None
    return add_advice(contents.assemble(profile, parts)), whole is not None


def _save_process(
    claim: Claim,
    profile: Profile,
    shared: Shared,
    conversation: Conversation,
    drafts: Drafts,
    failures: list[Warning],
) -> contents.Part | None:
    records = conversation.outcome.folder
    assert records
    try:
        if (records / "kernels.bin").stat().st_size > _LONG_WORK_BYTES:
            shared.progress(f"reading the records: process {records.name.partition('-')[0]}")
        result = conversation.finish()
    except Exception as error:  # One process's records must not cost the others theirs.
        drafts.discard(conversation)
        failures.append(diagnosis.unreadable_records(records, error))
        return None
    assert result
    process, kernels, timelines = result
    if is_empty(process, kernels, timelines):
        _discard(records)
        return None
    try:
        if not drafts.profile_of(process):
            drafts.discard(conversation)
            contents.write_process(claim.target, process, kernels, timelines)
    except OSError as error:
        contents.discard_process(claim.target, process.id)
        failures.append(_not_saved(claim, error))
    else:
        contents.attach_timelines(profile, claim.target, process.id)
        _discard(records)
    return process, kernels


def _discard(records: Path) -> None:
    if not os.environ.get(_KEEP_RECORDS):
        shutil.rmtree(records, ignore_errors=True)


def _not_saved(claim: Claim, error: OSError) -> Warning:
    cause = os.strerror(error.errno) if error.errno else error
    return Warning(
        id="not-saved",
        message=f"Writing to {claim.folder} failed: {cause}. Its raw records are kept, and "
        "warplens report reads them.",
    )


def _nothing_ran(
    options: Options, started_cuda: bool, copied: bool, driver: Driver | None
) -> Warning:
    if copied:
        return Warning(id="no-kernels", message="The program moved memory but launched no kernel.")
    if not started_cuda and (problem := diagnosis.driver_problem(driver)):
        return Warning(id="no-cuda-work", message=f"The program did no CUDA work. {problem}")
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        detail = "because CUDA_VISIBLE_DEVICES hides every GPU."
    elif started_cuda and not options.from_start:
        detail = "between cudaProfilerStart and cudaProfilerStop. Drop --profile-from-start off."
    else:
        detail = "after it started CUDA." if started_cuda else "and never started CUDA."
    return Warning(id="no-cuda-work", message=f"The program did no CUDA work {detail}")
