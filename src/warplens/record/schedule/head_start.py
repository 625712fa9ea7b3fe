"""Whether a process should begin its session of counters while it is still starting up."""

from warplens.record.options import Options, ReplayMode

# A model's weights take this many fills or copies. A smaller program needs a smaller session.
_WORK_OF_A_MODEL = 64


def is_worth_a_head_start(options: Options, work: int) -> bool:
    """`work` is the launches, copies and fills so far."""
    may_count_little = options.filters or options.budget_seconds is not None
    # Replays and PC sampling come first, and need sessions of their own.
    begins_otherwise = options.replay is ReplayMode.KERNEL or options.each_launch or options.source
    return work >= _WORK_OF_A_MODEL and not (may_count_little or begins_otherwise)
