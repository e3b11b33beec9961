"""One kind of progress bar for the terminal and for Jupyter."""

import sys
from typing import Any


def progress_bar(shown: bool | None, description: str, total: int | None, unit: str) -> Any:
    """With `shown` None, it is left out of logs and pipes."""
    from tqdm.auto import tqdm

    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(desc=description, total=total, unit=unit, disable=not shown, leave=False)
