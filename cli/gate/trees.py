"""The two sides of a gate. Each is a checkout, and its runs are made to import the project from there."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from anyorder.cli.config import TABLE, Config
from anyorder.cli.gate import layout
from anyorder.cli.gate.git import Repository
from anyorder.cli.gate.lending import lend
from anyorder.harness import guest
from anyorder.harness.account import Account
from anyorder.harness.compare.sameness import are_two_lines, are_two_sets_on_a_line, is_same_cause
from anyorder.harness.engine.process import find_python
from anyorder.harness.errors import OptionError, UsageError
from anyorder.harness.findings import Finding, Place, Report
from anyorder.harness.guest.children.ticket import HOOK_FOLDERS
from anyorder.harness.isolation.extent import find_extent
from anyorder.harness.isolation.opening import open_view
from anyorder.harness.reports.verdict import is_source_in

# A name in angle brackets tells the engine that these frames are nobody's to blame.
_STARTER = """\
_scope = {{"__name__": "anyorder_redirect"}}
exec(compile({source!r}, "<anyorder gate>", "exec"), _scope)
_scope["Redirect"](**{settings!r}).install({folder!r})
"""
_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_TOOLING = ("setup.py", "conf.py", "noxfile.py")
_ENGINE = Path(guest.__file__).resolve().parent
"""One engine runs both sides, also where the project that is gated is anyorder."""
_PROBE = "import sys; sys.exit(all(type(finder).__module__ != 'anyorder_redirect' for finder in sys.meta_path))"


@dataclass(frozen=True)
class Tree:
    """One checkout that runs import from."""

    top: Path
    root: Path  # Of the project, which may be a folder of the repository.
    private: Path  # Holds the redirect and its log.

    @property
    def _log(self) -> Path:
        return self.private / "loaded"

    @property
    def env(self) -> dict[str, str]:
        inherited = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        search = os.pathsep.join([str(self.private), *inherited])
        return {
            "PYTHONPATH": search,
            HOOK_FOLDERS: str(self.private),  # A child that has lost PYTHONPATH must still import from this checkout.
            "HYPOTHESIS_STORAGE_DIRECTORY": str(self.private / "hypothesis"),
        }

    def redirect(self, working: Path, homes: Mapping[str, Path], absent: Iterable[str], names: Iterable[str]) -> None:
        settings = {
            "top": str(self.top),
            "working": str(working),
            "homes": {name: str(path) for name, path in homes.items()},
            "absent": [file for file in absent if file.endswith(".py")],
            "absent_names": list(names),
            "log": str(self._log),
        }
        source = Path(__file__).with_name("redirect.py").read_text(encoding="utf-8")
        self.private.mkdir()
        self._log.touch()
        starter = _STARTER.format(source=source, settings=settings, folder=str(self.private))
        (self.private / "sitecustomize.py").write_text(starter, encoding="utf-8")

    def count_own_imports(self) -> int:
        """How often runs have loaded a source file of this checkout, or of a private copy of it."""
        paths = self._log.read_bytes().split(b"\0")
        return sum(os.fsencode(f"{self.top}/") in path and b"-packages/" not in path for path in paths)

    def loaded(self) -> list[Path]:
        names = dict.fromkeys(self._log.read_bytes().split(b"\0")[:-1])
        return [Path(os.fsdecode(name)).resolve() for name in names]


def _is_same_file(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _is_installed_copy(file: Path, source: Path) -> bool:
    """Equal bytes are not enough: many packages have the same one-line `__init__.py` or `_version.py`."""
    is_placed_alike = file.parent.name in (source.parent.name, *_INSTALL_FOLDERS)
    return is_placed_alike and _is_same_file(file, source) and file.stat().st_size > 0


def _is_authored(name: str) -> bool:
    """An environment that nobody told git to ignore is still no part of the branch."""
    return not any(part in (*_INSTALL_FOLDERS, "__pycache__") for part in name.split("/"))


class Trees:
    """The working tree as it is, uncommitted changes included, and a private copy of the merge base."""

    def __init__(self, repository: Repository, commit: str, config: Config, scratch: Path) -> None:
        self._repository, self._commit, self._config, self.scratch = repository, commit, config, scratch
        self.files = [name for name in repository.files() if _is_authored(name)]
        self.head = Tree(repository.top, config.root, scratch / "head-hook")
        self.base = self._export("base")
        self.base_files = [name for name in Repository(self.base.top).files() if _is_authored(name)]
        now, before = set(self.files), set(self.base_files)
        self.added, self.removed = sorted(now - before), sorted(before - now)
        kept = sorted(now & before)
        self.modified = [name for name in kept if not _is_same_file(self.head.top / name, self.base.top / name)]
        self._homes = self._homes_in(self.head, self.files)
        self.head.redirect(self.head.top, self._homes, self.removed, ())
        self.borrowed = self._finish(self.base)
        self._copies = [self.base]
        self._probed: set[str] = set()

    @property
    def _packages(self) -> list[str]:
        tables = (self._config.options, *(check.options for check in self._config.checks))
        return [name for table in tables for name in table.get("packages", ())]

    def _homes_in(self, tree: Tree, files: Sequence[str]) -> Mapping[str, Path]:
        source_roots = [tree.root / os.path.relpath(folder, self.head.root) for folder in self._config.source_roots]
        return layout.homes(tree.top, tree.root, files, source_roots, self._packages)

    def _export(self, label: str) -> Tree:
        top = self.scratch / label / self.head.top.name
        self._repository.export(self._commit, top)
        return Tree(top, top / self.head.root.relative_to(self.head.top), self.scratch / f"{label}-hook")

    def _finish(self, tree: Tree) -> list[str]:
        """Make an exported commit ready to run, and return the ignored files that it was lent."""
        tree.root.mkdir(parents=True, exist_ok=True)
        if tree.root != tree.top and not (tree.root / "pyproject.toml").exists():
            (tree.root / "pyproject.toml").touch()  # Paths in reproducers start from the folder that has one.
        homes = self._homes_in(tree, self.base_files)
        tree.redirect(self.head.top, homes, self.added, (name for name in self._homes if name not in homes))
        return lend(self._repository, tree.top, self.added)

    def is_test(self, name: str) -> bool:
        return layout.is_test(Path(os.path.relpath(self.head.top / name, self.head.root)))

    def is_chosen(self, name: str) -> bool:
        """Whether a source file is in one of the packages that the configuration names, or it names none."""
        file, config = self.head.top / name, self._config
        if self.is_test(name) or file.name in _TOOLING:
            return False
        own = config.options.get("packages", ())
        if not (own or (config.checks and all(check.options.get("packages") for check in config.checks))):
            return file.is_relative_to(self.head.root)
        homes = ((home, path) for home, path in self._homes.items() if file.is_relative_to(path))
        paths = [name, *(str(Path(*home.split("."), file.relative_to(path))) for home, path in homes)]
        wanted = [f"/{package.replace('.', '/')}/" for package in self._packages]
        is_check = any(name.endswith(check.target.partition("::")[0]) for check in config.checks)
        return is_check or any(each in f"/{path.removesuffix('.py')}/" for path in paths for each in wanted)

    def _products(self, targets: Sequence[str]) -> list[Path]:
        """The packages under test: those that are named, else all of the project's that hold no check."""
        if tops := {name.partition(".")[0] for name in self._packages}:
            return [path for name, path in self._homes.items() if name.partition(".")[0] in tops]
        files = [self.head.top / name for name in targets if name in self.modified and not self.is_test(name)]
        return [path for path in self._homes.values() if not any(file.is_relative_to(path) for file in files)]

    @cached_property
    def new_checks(self) -> list[str]:
        """The head's changed checks and tests, and the new files that they may need."""
        files = {(self.head.root / check.target.partition("::")[0]).resolve() for check in self._config.checks}
        modules = tuple(f"/{check.target.partition(':')[0].replace('.', '/')}.py" for check in self._config.checks)
        changed, added = (*self.modified, *self.added), set(self.added)
        targets = [name for name in changed if self.head.top / name in files or f"/{name}".endswith(modules)]
        products = self._products(targets)

        def is_check(name: str) -> bool:
            if self.is_test(name) or (name in targets and name in added):
                return True
            is_product = any((self.head.top / name).is_relative_to(path) for path in products)
            return not is_product and (name in targets or name in added)

        return list(filter(is_check, changed))

    def is_in_old_code(self, finding: Finding) -> bool:
        """For a finding of `mixed`, with the head's paths: old code took the order, and no new code made the set."""
        own = [place for place in finding.blame if is_source_in(place.file, self.head.top)]
        guilty = [*own[:1], *(place for place in own if place.role == "created")]
        names = {os.path.relpath(place.file, self.head.top) for place in guilty}
        return bool(names) and names.isdisjoint(self.new_checks)

    @cached_property
    def mixed(self) -> Tree:
        """The base's code with the head's checks, to tell whether a new check has only uncovered an old bug."""
        tree = self._export("mixed")
        for name in self.new_checks:
            twin = tree.top / name
            if not twin.is_dir() and not any(parent.is_file() or parent.is_symlink() for parent in twin.parents):
                twin.parent.mkdir(parents=True, exist_ok=True)
                twin.unlink(missing_ok=True)  # It may be a link that leads out of the copy.
                shutil.copy(self.head.top / name, twin)
        self._finish(tree)
        self._copies.append(tree)
        return tree

    def _place_at_head(self, place: Place, tree: Tree) -> Place:
        path = Path(os.path.normpath(tree.root / place.file))
        if not path.is_relative_to(tree.top) or not (os.path.isabs(place.file) or path.exists()):
            return place
        return replace(place, file=str(self.head.top / path.relative_to(tree.top)))

    def at_head(self, finding: Finding, tree: Tree) -> Finding:
        """The finding with paths that outlive the private copies."""
        blame = tuple(self._place_at_head(place, tree) for place in finding.blame)
        return replace(
            finding, blame=blame, summary=self.plain(finding.summary), difference=self.plain(finding.difference)
        )

    def report_at_head(self, report: Report, tree: Tree) -> Report:
        findings, notes = [self.at_head(each, tree) for each in report.findings], list(map(self.plain, report.notes))
        others, account = tuple(self.at_head(each, tree) for each in report.others), Account()
        account.add(report.account)
        for row in account.unjudged:
            account.leave_unjudged(row.kind, row.name, self.plain(row.why_unjudged or ""))
        return replace(report, others=others, findings=findings, notes=notes, account=account)

    def plain(self, text: str) -> str:
        """`text` without the paths of the temporary checkouts."""
        for tree in self._copies:
            text = text.replace(f"{tree.top}/", "")
        return text

    def require_redirect(self, python: str | Path | None) -> None:
        """Raises `UsageError` if this interpreter would not import from the side that it is started for."""
        executable = find_python(python)
        if executable in self._probed:
            return
        with open_view(find_extent(self.head.root, executable)) as view:  # The project may have a sitecustomize too.
            done = view.run([executable, "-c", _PROBE], self.head.root, self.base.env)
        if done.returncode:
            raise OptionError(
                "python",
                f"{executable} cannot be used: it does not load sitecustomize from PYTHONPATH, so it cannot be made to "
                "import the base's code; name a Python that starts without -E, -I or -S",
            )
        self._probed.add(executable)

    def _foreign_file(self, tree: Tree, other: Tree, only_there: Sequence[str]) -> tuple[Path, str] | None:
        """A file that was loaded for `tree` but is the other side's version, and its name in the repository."""
        changed = {other.top / name: name for name in (*self.modified, *only_there)}
        namesakes: dict[str, list[str]] = {}
        for name in self.modified:
            namesakes.setdefault(Path(name).name, []).append(name)
        for file in tree.loaded():
            if file.is_relative_to(_ENGINE):
                continue
            if file in changed:
                return file, changed[file]
            if not is_source_in(file, tree.top):
                copied = (name for name in namesakes.get(file.name, ()) if _is_installed_copy(file, other.top / name))
                if name := next(copied, ""):
                    return file, name
        return None

    def verify(self) -> None:
        """Refuse if either side has run the other's version of any file that differs between them."""
        sides = [("head", "base", self._foreign_file(self.head, self.base, self.removed))]
        sides += [("base", "head", self._foreign_file(tree, self.head, self.added)) for tree in self._copies]
        for side, other, loaded in sides:
            if loaded is not None:
                raise UsageError(
                    f"the {side}'s run loaded {loaded[0]}, which is the {other}'s version of {loaded[1]}, so comparing "
                    f"them would prove nothing; add the folder that holds its package to `source-roots` in [{TABLE}], "
                    "and import it by name, not by a path of its own"
                )

    def shares_cause(self, head: Finding, base: Finding, tree: Tree) -> bool:
        """For two replays of one file, with the head's paths. A replay keeps the file's id, whatever it blames."""
        if not all(each.blame and each.blame[0].role == "iterated" for each in (head, base)):
            return True
        at_base = (replace(at, file=at.file.replace(f"{self.head.top}/", f"{tree.top}/", 1)) for at in base.blame)
        earlier = replace(base, id="", aliases=(), blame=tuple(at_base))
        tops = self.head.top, tree.top
        # A test shows only whether it fails, so two causes often behave alike.
        is_alike = (head.differing, set(head.elements)) == (base.differing, set(base.elements))
        is_alike = is_alike and not (are_two_lines(head, earlier, tops) or are_two_sets_on_a_line(head, earlier))
        return is_same_cause(head, earlier, is_alike, tops)

    def count_own_imports(self) -> tuple[int, int]:
        """At the head, and on the base with or without the head's checks."""
        return self.head.count_own_imports(), sum(tree.count_own_imports() for tree in self._copies)

    def base_modules(self) -> int:
        """How many of the base's source files were loaded. The path of a private copy ends in the real one."""
        return len({str(file).partition(f"{self.base.top}/")[2] for file in self.base.loaded()} - {""})
