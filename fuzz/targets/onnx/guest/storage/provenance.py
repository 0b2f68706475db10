"""What is known about where a model came from. It travels in the model's metadata, and no tool is shown it."""

from __future__ import annotations

import hashlib
import os
from typing import NamedTuple

from onnx import ModelProto

_PREFIX = "anyorder: "
FROM_FILE = _PREFIX + "read from a file"
"""Such a model is judged even where onnx.reference cannot confirm what onnxruntime computes."""
UNCHECKED = _PREFIX + "refused by onnx.checker"
"""onnxruntime loads more than the checker accepts. A tool's output need not be more valid than its input."""
WEIGHTS, INPUTS = _PREFIX + "weights", _PREFIX + "inputs"
"""Each names a file of the user's."""

folders = [os.getcwd()]
"""Where the user's files are looked for. Paths are stored relative to the first, and the last is the current one."""


class FileReference(NamedTuple):
    """A file of the user's, which is never copied into what anyorder saves."""

    path: str
    sha256: str

    @classmethod
    def to(cls, path: str) -> FileReference:
        return cls(os.path.relpath(path, folders[0]), _digest(path))

    @property
    def path_from_here(self) -> str:
        return os.path.relpath(self.find(), folders[-1])

    def find(self) -> str:
        """The path of a file with this content."""
        candidates = [os.path.normpath(os.path.join(folder, self.path)) for folder in folders]
        found = [path for path in dict.fromkeys(candidates) if os.path.isfile(path)]
        for path in found:
            if _digest(path) == self.sha256:
                return path
        problem = "has changed" if found else "is missing"
        raise ValueError(f"it needs {self.path}, which {problem}; put back the file with the SHA-256 {self.sha256}")


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def has(model: ModelProto, key: str) -> bool:
    return any(entry.key == key for entry in model.metadata_props)


def has_any(model: ModelProto) -> bool:
    return any(entry.key.startswith(_PREFIX) for entry in model.metadata_props)


def is_private(model: ModelProto) -> bool:
    """Whether tensors that are computed from it may hold the user's weights or inputs."""
    return has(model, WEIGHTS) or has(model, INPUTS)


def mark(model: ModelProto, key: str, file: FileReference | None = None) -> None:
    model.metadata_props.add(key=key, value=f"{file.path} sha256:{file.sha256}" if file else "yes")


def file_of(model: ModelProto, key: str) -> FileReference | None:
    for entry in model.metadata_props:
        if entry.key == key:
            path, _, digest = entry.value.rpartition(" sha256:")
            return FileReference(path, digest)
    return None


def forget(model: ModelProto, key: str = _PREFIX) -> None:
    """Removes one entry, or by default all of anyorder's."""
    for position in reversed(range(len(model.metadata_props))):
        if model.metadata_props[position].key.startswith(key):
            del model.metadata_props[position]


def forget_other_metadata(model: ModelProto) -> None:
    for position in reversed(range(len(model.metadata_props))):
        if not model.metadata_props[position].key.startswith(_PREFIX):
            del model.metadata_props[position]
