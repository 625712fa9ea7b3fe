"""One profiled run, from the command to the saved profile."""

import importlib
import os
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from warplens.model import folder as profile_folder
from warplens.model.profile import Profile
from warplens.nvidia.machine import query_driver
from warplens.nvidia.preload import preload_host_library
from warplens.record import program
from warplens.record.conversation import Shared
from warplens.record.options import Options
from warplens.record.planning import Planner, check_names
from warplens.record.server import Server

_PATIENCE_FOR_CHILDREN_SECONDS = 5
_SPOOL = "records"


def record(
    command: list[str],
    options: Options,
    output: Path,
    overwrite: bool,
    progress: Callable[[str], None],
) -> Profile:
    program.check_runnable(command)
    profile_folder.check_free(output, overwrite)
    background, planner = ThreadPoolExecutor(1), Planner(options.request)
    driver = background.submit(query_driver)
    if options.request.names_nvidia_metrics:
        preload_host_library()
        check_names(options.request, driver.result())
    spool = output.resolve() / _SPOOL

    # A socket's path is limited to 107 bytes, which a batch job's TMPDIR can exceed.
    short_parent = "/tmp" if len(tempfile.gettempdir()) > 64 else None
    with tempfile.TemporaryDirectory(prefix="warplens-", dir=short_parent) as private:
        socket_path = Path(private, "socket")
        server = Server(socket_path, Shared(options, planner, driver, progress))
        variables = {"WARPLENS_SOCKET": str(socket_path), "WARPLENS_SPOOL": str(spool)}
        variables["WARPLENS_NVTX"] = "\n".join(options.filters.nvtx)
        with program.forwarding_signals() as children:
            with profile_folder.claiming(output, overwrite, command):
                spool.mkdir()
                children.append(program.start(command, variables))
            # NumPy and Arrow load while the program starts up.
            loaded = background.submit(
                lambda: importlib.import_module("warplens.record.saving").warm_up()
            )
            status = program.wait(children[0])
        conversations = server.close(_PATIENCE_FOR_CHILDREN_SECONDS)
    planner.close()
    loaded.result()

    from warplens.record.saving import save

    profile = save(
        output,
        Profile(command=command, exit_status=status),
        options,
        conversations,
        driver.result(),
        progress,
    )
    if not os.environ.get("WARPLENS_KEEP_RECORDS"):
        shutil.rmtree(spool, ignore_errors=True)
    return profile
