"""Each release wrote these dictionaries of every kind, whole and after its own cuts. Never change them."""

import json
from pathlib import Path

STORED = {
    f"{release} {name}": stored
    for release in ("0.1.0", "0.2.0")
    for name, stored in json.loads(Path(__file__).with_name(f"stored_by_{release}.json").read_text()).items()
}
WHOLE = {name: stored for name, stored in STORED.items() if name.startswith("0.2.0") and "truncated" not in stored}
