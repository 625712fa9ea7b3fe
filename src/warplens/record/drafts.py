"""Writing a lone process's tables, and analysing them, while that process exits."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from warplens.model.profile import Process, Profile
from warplens.record.outcome import requested_names
from warplens.record.supervise.conversation import Conversation, Shared
from warplens.store.folder import Claim

if TYPE_CHECKING:
    from warplens.record.decode.process import Result


class Drafts:
    def __init__(self, claim: Claim, command: list[str], shared: Shared) -> None:
        self._claim, self._command, self._options = claim, command, shared.options
        self._draft: tuple[Conversation, Profile] | None = None
        self.made: Callable[[Profile], None] = lambda _: None
        """For whatever else can be done with a draft meanwhile."""

    def make(self, conversation: Conversation, result: "Result") -> None:
        from warplens.analysis import add_advice
        from warplens.store import contents

        process, kernels, timelines = result
        # Samples can be written only once.
        if self.profile_of(process) or not kernels or self._options.sampling:
            return
        self.discard(conversation)
        profile = Profile(command=self._command)
        profile.requested = requested_names([conversation.outcome], self._options)
        try:
            self._claim.check_held()
            contents.write_process(self._claim.target, process, kernels, timelines)
            contents.attach_timelines(profile, self._claim.target, process.id)
            self.made(add_advice(contents.assemble(profile, [(process, kernels)])))
        except Exception:  # Saving will meet it again, and report it.
            contents.discard_process(self._claim.target, process.id)
        else:
            self._draft = conversation, profile

    def profile_of(self, process: Process) -> Profile | None:
        """If there is one, the process's tables are written."""
        return self._draft[1] if self._draft and self._draft[1].processes[0] is process else None

    def discard(self, conversation: Conversation) -> None:
        from warplens.store.contents import discard_process

        if self._draft and self._draft[0] is conversation:
            discard_process(self._claim.target, self._draft[1].processes[0].id)
            self._draft = None
