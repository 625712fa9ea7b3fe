"""Other profilers' files as a Profile. docs/importing.md lists the formats."""

from warplens.importers.assembly import import_files

__all__ = ["import_files"]
