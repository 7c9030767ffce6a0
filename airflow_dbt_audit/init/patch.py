"""Write changes to files as a patch that ``git apply`` takes."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from airflow_dbt_audit.errors import InputError


def read_text(path: Path) -> str:
    """Return a file with its own line ends, which a patch has to repeat."""
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, so nothing was written.") from None


def patch_of(folder: Path, new_texts: Mapping[Path, str]) -> str:
    """Return the patch that gives the files these texts. One that exists keeps its line ends.

    It has no ``diff --git`` lines, with which git would skip it silently where the folder is not the repository's root.
    """
    return "".join(line for path, text in sorted(new_texts.items()) for line in _diff(folder, path, text))


def _diff(folder: Path, path: Path, new: str) -> Iterator[str]:
    old, name = read_text(path) if path.exists() else "", path.relative_to(folder).as_posix()
    if "\r\n" in old:
        new = re.sub(r"(?<!\r)\n", "\r\n", new)
    before, after = (
        json.dumps(f"{side}/{name}", ensure_ascii=False) if re.search(r'[\s"\\]', name) else f"{side}/{name}"
        for side in "ab"
    )
    for line in difflib.unified_diff(_lines(old), _lines(new), before if path.exists() else "/dev/null", after):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines(text: str) -> list[str]:
    """Only a line feed ends a line for git."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
