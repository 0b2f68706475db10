"""A campaign's folder. Every file appears whole or not at all, and a finding's files come before word of it."""

from __future__ import annotations

import fcntl
import itertools
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import cattrs
from cattrs.preconf.json import make_converter

from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.campaign.storage.migration import up_to_date
from anyorder.harness.blame.swaps import Arrangement, presentation_data, presentation_from
from anyorder.harness.engine.order import Order
from anyorder.harness.errors import UsageError
from anyorder.harness.paths import write_atomically
from anyorder.harness.privacy import as_private_json, hide, restore_in
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.stored.saving import save_files

FORMAT = 3
STATE_FILE = "campaign.json"

_converter = make_converter()
_converter.register_unstructure_hook(Order, Order.to_data)
_converter.register_structure_hook(Order, lambda data, _: Order.from_data(data))
_converter.register_unstructure_hook(Arrangement, presentation_data)
_converter.register_structure_hook(Arrangement, lambda data, _: presentation_from(data))


def load_state(folder: Path) -> CampaignState:
    """The saved state of a finished or a running campaign."""
    path = folder / STATE_FILE
    try:
        data = json.loads(path.read_text(encoding="utf-8-sig"))
        if data["format"] > FORMAT:
            raise UsageError(
                f"{path}: format {data['format']} is newer than this anyorder reads ({FORMAT}); upgrade it"
            )
        data = restore_in(data, data.get("environment", ()))
        return _converter.structure(up_to_date(data), CampaignState)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except cattrs.BaseValidationError as error:
        raise UsageError(f"{path}: not a campaign's state: {cattrs.transform_error(error)[0]}") from None
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise UsageError(f"{path}: not a campaign's state: {type(error).__name__}: {error}") from None


def _shown(file: str, content: str | bytes) -> str | bytes:
    """What a pass wrote may hold a value from the environment. The other files are inputs, and must still run."""
    return hide(content) if isinstance(content, str) and Path(file).stem in ("before", "after") else content


class Folder:
    """Held under a lock that the system releases however the campaign ends."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __enter__(self) -> Self:
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.path / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise UsageError(f"{self.path}: another campaign is running there; give this one its own --out") from None
        for leftover in [*self.path.glob(".partial-*"), *self.path.glob("*/.partial-*")]:
            shutil.rmtree(leftover, ignore_errors=True)
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    @property
    def has_state(self) -> bool:
        return (self.path / STATE_FILE).exists()

    def set_state_aside(self) -> None:
        """Forgetting `--resume` must not cost a night's work."""
        with self._writing():
            (self.path / STATE_FILE).replace(
                next(path for path in self._names("campaign.earlier", ".json") if not path.exists())
            )

    def _names(self, stem: str, suffix: str) -> Iterator[Path]:
        yield self.path / f"{stem}{suffix}"
        yield from (self.path / f"{stem}-{number}{suffix}" for number in itertools.count(2))

    def save_state(self, state: CampaignState) -> None:
        with self._writing():
            write_atomically(
                self.path / STATE_FILE, as_private_json({"format": FORMAT, **_converter.unstructure(state)})
            )

    def save_finding(self, reproducer: Reproducer, files: Mapping[str, str | bytes], name: str | None = None) -> str:
        """Without a `name` it overwrites nothing else: an earlier campaign may have left this cause here too."""
        finding, text = reproducer.finding, reproducer.to_text()
        paths = self._names(re.sub(r"[^A-Za-z0-9_]+", "-", f"{finding.pass_name}-{finding.id}")[-100:], ".toml")

        def files_for(path: Path) -> dict[Path, str | bytes]:
            return {
                path: text,
                **{path.with_suffix("") / Path(file).name: _shown(file, each) for file, each in files.items()},
            }

        with self._writing():
            name = name or next(path.name for path in paths if not path.exists() or path.read_bytes() == text.encode())
            return save_files(self.path / name, files_for).name

    def read_finding(self, name: str) -> tuple[Reproducer, dict[str, bytes]]:
        extras = sorted(file for file in (self.path / Path(name).stem).glob("*") if file.is_file())
        return Reproducer.load(self.path / Path(name).name), {file.name: file.read_bytes() for file in extras}

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            advice = "; what was reported is saved, and --resume continues from there" if self.has_state else ""
            raise UsageError(f"{self.path}: cannot write there: {error.strerror}{advice}") from None
