"""The programs of a plug-in's corpus file, as subjects."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyorder.fuzz.model import Subject, Unusable

TEXT = "text"
"""The `Subject.format` of every plug-in's programs."""
MAX_BYTES = 64 << 20


def read_text(path: Path) -> str:
    """For a class with no `read` of its own."""
    if path.stat().st_size > MAX_BYTES:
        raise Unusable(f"it holds more than {MAX_BYTES >> 20} MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise Unusable(f"it is not UTF-8 text (byte {error.start}); other files need a read() in the class") from None


def subject_of(example: Mapping[str, Any], path: Path) -> Subject:
    """From one of the dicts that a class's `read` gave, as the guest has checked it."""
    options = {
        "passes": [name for name, _ in example["passes"]],
        "options": {f"{name}.{key}": text for name, own in example["passes"] for key, text in own.items()},
        "setup": json.dumps(example["setup"]) if example["setup"] else None,
        "inputs": example["inputs"],
        "large": example["large"],
    }
    return Subject(
        example["text"],
        TEXT,
        options={key: value for key, value in options.items() if value},
        origin=f"{os.path.relpath(path)}::{example['name']}" if example["name"] else "",
    )


def without_setup(subject: Subject, text: str) -> Subject:
    """With a program that the earlier passes of its file's pipeline have already been through."""
    return replace(subject, text=text, options={key: value for key, value in subject.options.items() if key != "setup"})
