"""The Python programs that a target starts follow its order, however they are started."""

import subprocess
import sys

import pytest
from engine_helpers import blamed, check_source, marked, write

from anyorder.harness import replay
from anyorder.harness.engine.order import Order, Rule
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target
from anyorder.harness.guest.children.python_options import PythonOptions

TOOL = """
    def names():
        return set("abcdefgh")  # made

    print(*names())  # blame
"""
PRELUDE = """
import asyncio, concurrent.futures, multiprocessing, os, subprocess, sys
PYTHON = sys.executable
def wait(pid):
    os.waitpid(pid, 0)
def shell(command):
    subprocess.run(command, shell=True, check=True)
async def with_asyncio():
    await (await asyncio.create_subprocess_exec(PYTHON, "tool.py")).wait()
import multiprocessing.util, _posixsubprocess
spawn = multiprocessing.util.spawnv_passfds
as_joblib = type(spawn)(spawn.__code__, {**spawn.__globals__, "__name__": "loky"})
def in_pool(pool):
    with pool:
        pool.submit(subprocess.call, [PYTHON, "tool.py"]).result()
"""
WAYS = {
    "subprocess": 'subprocess.run([PYTHON, "tool.py"])',
    "a module": 'subprocess.run([PYTHON, "-m", "tool"])',
    "an empty environment": 'subprocess.run([PYTHON, "tool.py"], env={})',
    "code on the command line": 'subprocess.run([PYTHON, "-Bc", open("tool.py").read(), "-c"])',
    "code on standard input": 'shell(f"{PYTHON} < tool.py")',
    "system": 'os.system(PYTHON + " tool.py")',
    "exec": 'os.execl(PYTHON, PYTHON, "tool.py")',
    "fork and exec": 'os.spawnle(os.P_WAIT, PYTHON, PYTHON, "tool.py", {})',
    "posix_spawn": 'wait(os.posix_spawn(PYTHON, [PYTHON, "tool.py"], {}))',
    "asyncio": "asyncio.run(with_asyncio())",
    "a thread": "in_pool(concurrent.futures.ThreadPoolExecutor(1))",
    "a forked worker": 'in_pool(concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")))',
    "a grandchild": 'subprocess.run([PYTHON, "-c", f"import os; os.system({PYTHON!r} + \' tool.py\')"])',
    "a console script": 'subprocess.run(["./tool"])',
    "make": 'subprocess.run(["make", "-s", "PYTHON=" + PYTHON])',
}
WAYS_PAST_THE_ENVIRONMENT = {
    "env -i": 'shell(f"env -i {PYTHON} tool.py | cat")',
    "its own PYTHONPATH": 'shell(f"PYTHONPATH=src {PYTHON} tool.py")',
    "a library's own fork_exec": 'wait(as_joblib(os.fsencode(PYTHON), [PYTHON, "tool.py"], ()))',
    "isolated mode": 'subprocess.run([PYTHON, "-IB", "tool.py"])',
}
FORBID_PTRACE = 'sys.modules["anyorder_guest.children.spawning"].follower._start_watcher = lambda: 0'


def printed(statements, *orders):
    """The output of a script with these statements, in each order."""
    write(TOOL, "tool.py")
    write("all:\n\t$(PYTHON) tool.py\n", "Makefile")
    write(f"#!{sys.executable}\nimport tool\n", "tool").chmod(0o755)
    write(PRELUDE + statements)
    with Session(Target.parse("target.py")) as session:
        runs = [session.run(Order(start="cold", default=Rule(*order))) for order in orders]
    assert [run.outcome.status for run in runs] == ["returned"] * len(runs), runs[0].outcome
    return [run.outcome.outputs["standard output"] for run in runs]


@pytest.mark.parametrize("way", [*WAYS, *WAYS_PAST_THE_ENVIRONMENT])
def test_a_python_follows_the_order_however_it_is_started(way):
    assert printed({**WAYS, **WAYS_PAST_THE_ENVIRONMENT}[way], ["reverse"]) == ["h g f e d c b a\n"]


@pytest.mark.parametrize("way", ["an empty environment", "system", "posix_spawn", "a grandchild"])
def test_most_ways_need_no_ptrace(way):
    assert printed(f"{FORBID_PTRACE}\n{WAYS[way]}", ["reverse"]) == ["h g f e d c b a\n"]


@pytest.mark.slow
def test_another_interpreter_is_followed(python):
    assert printed(f'subprocess.run([{python!r}, "tool.py"], env={{}})', ["reverse"]) == ["h g f e d c b a\n"]


@pytest.mark.parametrize("twice", [f"{WAYS['subprocess']}\n" * 2, 'shell(f"{PYTHON} tool.py; {PYTHON} tool.py")'])
def test_two_runs_of_one_tool_get_orders_of_their_own_and_the_same_each_time(twice):
    once, again = printed(twice, ["shuffle", 1], ["shuffle", 1])
    assert once == again
    assert len(set(once.splitlines())) == 2


def test_children_that_start_at_once_draw_different_names():
    write("import uuid; print(uuid.uuid4(), flush=True)", "draw.py")
    pool = 'list(concurrent.futures.ThreadPoolExecutor(3).map(subprocess.check_output, [[PYTHON, "draw.py"]] * 3))'
    assert printed(f"print(len(set({pool})))", ["base"]) == ["3\n"]


def test_a_child_sees_its_own_environment_path_and_sitecustomize():
    write("mark = 'theirs'", "site/sitecustomize.py")
    write("import os, sys, sitecustomize\nprint(sitecustomize.mark, sorted(os.environ), len(sys.path))", "show.py")
    env = {"PYTHONPATH": "site", "LC_ALL": "C.UTF-8"}
    plain = subprocess.check_output([sys.executable, "show.py"], env=env, text=True)
    statements = f'subprocess.run([PYTHON, "show.py"], env={env}); subprocess.run(["/usr/bin/env"], env={{}})'
    assert printed(statements, ["base"]) == [plain]


def test_signals_and_exit_statuses_of_children_are_as_without_the_engine():
    statements = """
import signal
child = subprocess.Popen(["sleep", "60"])
child.send_signal(signal.SIGSTOP)
print(os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1]))
child.send_signal(signal.SIGCONT)
child.terminate()
print(child.wait(), os.system("exit 3") >> 8)
try:
    os.wait()
except ChildProcessError:
    print("no other child")
"""
    assert printed(statements, ["base"]) == ["True\n-15 3\nno other child\n"]


def test_the_watcher_keeps_no_pipe_of_the_targets_open():
    statements = """
reader, writer = os.pipe()
os.set_inheritable(writer, True)
subprocess.run(["true"])
os.close(writer)
print(os.read(reader, 1))
"""
    assert printed(statements, ["base"]) == ["b''\n"]


def test_a_program_that_uses_ptrace_itself_still_can():
    source = "#include <sys/ptrace.h>\nint main(void) { return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0; }"
    subprocess.run(["cc", write(source, "debugger.c"), "-o", "debugger"], check=True)
    assert printed('print(subprocess.call(["./debugger"]))', ["base"]) == ["0\n"]


@pytest.mark.slow
def test_a_line_in_a_child_is_blamed_and_replayed():
    write(TOOL, "tool.py")
    source = """
        import subprocess, sys
        def run():
            return subprocess.check_output([sys.executable, "-m", "tool"], env={})
    """
    report = check_source(source, packages=["tool"], orders=2, out="found")
    (finding,) = report.findings
    assert blamed(report) == marked("# blame", "tool.py")
    assert blamed(report, "created") == marked("# made", "tool.py")
    assert finding.failing_order != finding.passing_order
    assert [each.id for each in replay(finding.reproducer).findings] == [finding.id]


@pytest.mark.parametrize(
    ("words", "kept", "program"),
    [
        ("-I a.py -E", "-s a.py -E", "a.py"),
        ("-E -W ignore -m lit -I", "-W ignore -m lit -I", "lit"),
        ("-BEXfrozen_modules=off -Imlit", "-BXfrozen_modules=off -smlit", "lit"),
        ("-X -I --check-hash-based-pycs never -Ec -S", "-X -I --check-hash-based-pycs never -c -S", ""),
        ("-E -W", "-W", ""),
    ],
)
def test_pythons_options_are_told_from_their_values_and_the_programs_own(words, kept, program):
    options = PythonOptions(["python", *words.split()])
    arguments, env = options.heeding_environment({"PYTHONHOME": "ignored", "HOME": "kept"})
    assert (arguments[1:], options.program, options.skips_site) == (kept.split(), program, False)
    assert "PYTHONHOME" not in env and env["HOME"] == "kept"
