"""Where a profile comes from: warplens or an import, and which GPUs."""

from warplens.model.profile import Process, Profile


def is_imported(process: Process) -> bool:
    """Only warplens's own recordings say which CUPTI they used."""
    return process.cupti is None


def gpu_names(profile: Profile) -> list[str]:
    """The models of GPU on which its kernels ran."""
    used = {(kernel.process, kernel.device) for kernel in profile.kernels}
    names = (d.name for p in profile.processes for d in p.devices if (p.id, d.index) in used)
    return list(dict.fromkeys(names))
