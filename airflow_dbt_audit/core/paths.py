"""Open a path that a user gives, on the worker or in object storage."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow_dbt_audit.errors import InputError


def as_path(argument: str, value: Any, *, url_path: Callable[[str], Any] | None = None) -> Any:
    """Turn a local path or a URL into a path object. An object that can open itself comes back as it is.

    :param url_path: the class for URLs. With Airflow's, ``s3://conn_id@bucket/key`` finds its connection.
    """
    if hasattr(value, "open") or hasattr(value, "read_bytes"):
        return value
    if not isinstance(value, str | os.PathLike) or not (text := str(os.fspath(value)).strip()):
        raise InputError(f"{argument} is given by its path, not as {path_label(value)[:60]!r}.")
    with opening(argument, text):
        return (url_path or url_path_of)(text) if "://" in text else Path(os.path.expanduser(text))


def url_path_of(url: str) -> Any:
    # fsspec is slow to import, and only a URL needs it.
    from upath import UPath

    return UPath(url)


@contextmanager
def opening(argument: str, path: Any) -> Iterator[None]:
    """Turn a storage's refusal into an ``InputError``. What a missing file means is left to the caller."""
    try:
        yield
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"{argument} {path_label(path)} may not be opened. Check its permissions.") from None
    except (ValueError, ImportError) as error:
        # This is how fsspec and Airflow say that a URL is wrong or that its package is missing.
        raise InputError(
            f"Cannot open the storage in {argument} {path_label(path)}: {error}. "
            "Check the URL, and that the provider or package for that storage is installed."
        ) from None


def path_label(path: Any) -> str:
    """Spell a path for messages, without the password or signature that a URL may hold."""
    return re.sub(r"(?<=://)[^/]*@|\?\w+=.*", "", str(path).strip())[:500]
