"""A digest lets a stored result tell whether two runs were asked the same, without holding what they were asked."""

import hashlib
import json
from typing import Any


def digest(value: Any, length: int = 16) -> str:
    """Return a short hash of a value. The order of a dictionary's keys does not count."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:length]
