"""Tasks that complete in any order, workers, ids that are used again and native code: each gets its line."""

import pytest
from engine_helpers import blamed, check_source, interpreter, marked

COMPLETIONS = """
    import asyncio, multiprocessing.pool
    from concurrent import futures

    async def echo(name):
        await asyncio.sleep(0.001)
        return name

    async def with_asyncio():
        ended = [await each for each in asyncio.as_completed(map(echo, "ab"))]  # blame
        tasks = [asyncio.create_task(echo(name)) for name in "ab"]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)  # blame
        return ended, min(task.result() for task in done)

    def run():
        with futures.ThreadPoolExecutor(2) as pool:
            jobs = {pool.submit(str.upper, name): name for name in "ab"}
            ended = [jobs[job] for job in futures.as_completed(jobs)]  # blame
            done, _ = futures.wait(jobs, return_when=futures.FIRST_COMPLETED)  # blame
        with multiprocessing.pool.ThreadPool(2) as pool:
            mapped = list(pool.imap_unordered(str.upper, "abcd", chunksize=2))  # blame
        return ended, min(jobs[job] for job in done), mapped, asyncio.run(with_asyncio())
"""

SAFE_TASKS = """
    import asyncio, multiprocessing.pool, threading
    from concurrent import futures

    def raises(error, action):
        try:
            action()
        except error:
            return True

    async def race():
        for _ in range(700):  # To wait for the timer each time would pass the time limit.
            timer, work = asyncio.create_task(asyncio.sleep(20)), asyncio.create_task(asyncio.sleep(0, "work"))
            done, pending = await asyncio.wait([timer, work], return_when=asyncio.FIRST_COMPLETED)
            timer.cancel()
        return [task.result() for task in done], len(pending)

    def run():
        stop = threading.Event()
        with futures.ThreadPoolExecutor(2) as pool:
            jobs = [pool.submit(stop.wait), pool.submit(int)]
            assert raises(futures.TimeoutError, lambda: list(futures.as_completed(jobs, timeout=0.05)))
            stop.set()
        with futures.ThreadPoolExecutor(1) as pool:
            jobs = [pool.submit(str, name) for name in "abc"]
            assert jobs[0] in futures.wait(jobs, return_when=futures.FIRST_COMPLETED).done
        with multiprocessing.pool.ThreadPool(1) as one, multiprocessing.pool.ThreadPool(3) as three:
            assert list(one.imap_unordered(abs, range(5))) == sorted(three.imap_unordered(abs, range(5)))
            assert list(three.imap_unordered(abs, [])) == []
            assert raises(ValueError, lambda: list(three.imap_unordered(int, "1x2")))
        return asyncio.run(race())
"""


def test_the_order_in_which_tasks_complete():
    report = check_source(COMPLETIONS, python=interpreter("3.14"), orders=2)
    assert blamed(report) == marked()
    assert {finding.order for finding in report.findings} == {"varies"}


def test_tasks_end_only_in_orders_that_can_happen():
    report = check_source(SAFE_TASKS, orders=4)
    assert (report.status, report.findings) == ("clean", [])


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_set_walked_in_a_worker(method):
    source = f"""
        import multiprocessing

        def declare(names):
            assert sorted(set(names)) == sorted(names)
            return " ".join(set(names))  # blame

        def run():
            with multiprocessing.get_context("{method}").Pool({2 if method == "fork" else 1}) as pool:
                return pool.map(declare, ["ab", "cd", "ef"], chunksize=1)
    """
    report = check_source(source, orders=2)
    assert blamed(report) == marked()
    assert [finding.order for finding in report.findings] == ["varies"]


CACHED = """
    import weakref

    class Node(list):
        pass

    def run():
        cache, alive = {{}}, []
        def size(item):
            {keep}
            return cache.setdefault(id(item), len(item))  # blame
        {body}
"""


@pytest.mark.parametrize(
    ("made", "key"),
    [
        ("Node('x' * n)", "id(item)"),
        ("['x'] * n", "id(item)"),
        ("{k: 0 for k in range(n)}", "id(item)"),
        ("Node('x' * n)", "str(id(item))"),
    ],
)
def test_an_id_that_is_used_again(made, key):
    source = CACHED.format(keep="", body=f"return [size({made}) for n in range(6)]")
    report = check_source(source.replace("id(item)", key), orders=4)
    (finding,) = report.findings
    assert blamed(report) == marked()
    assert "id() of a dead one" in finding.summary


@pytest.mark.parametrize(
    ("keep", "body"),
    [
        ("alive.append(item)", "return [size(Node('x' * n)) for n in range(4)]"),
        ("weakref.finalize(item, cache.pop, id(item))", "return [size(Node('x' * n)) for n in range(4)]"),
        ("", "nodes = [Node('x' * n) for n in range(4)]; return [size(nodes.pop()) for _ in range(4)]"),
    ],
    ids=["kept alive", "forgotten at death", "alive at one time"],
)
def test_ids_that_cannot_be_confused(keep, body):
    assert check_source(CACHED.format(keep=keep, body=body), orders=4).status == "clean"


def test_an_object_finds_itself_by_its_id_while_it_is_collected():
    source = """
        import gc

        OPEN = set()

        class Handle:
            def __init__(self):
                self.me = self
                OPEN.add(id(self))

            def __del__(self):
                self.close()

            def close(self):
                OPEN.discard(id(self))

        def run():
            for _ in range(3):
                Handle()
                gc.collect()
            assert not OPEN
    """
    assert check_source(source, orders=4).status == "clean"


def test_the_line_that_calls_native_code_is_named():
    report = check_source("""
        import io, pickle, time

        def dumped(names):
            stream = io.BytesIO()
            pickle.Pickler(stream).dump(names)  # blame
            return stream.getvalue()

        def run():
            began = time.time()
            harmless = io.BytesIO()
            pickle.Pickler(harmless).dump(set("vwxyz"))
            data = dumped(set("abcde"))
            codes = [byte for byte in data[1:]]
            return began < 0, codes
    """)
    assert blamed(report, "iterated") == marked()


def test_the_line_that_calls_native_code_is_named_however_long_the_run_takes():
    report = check_source("""
        import io, pickle, time

        def run():
            time.monotonic = lambda now=time.monotonic: now() + 3600  # As if the machine had stalled.
            stream = io.BytesIO()
            pickle.Pickler(stream).dump(set("abcde"))  # blame
            return stream.getvalue()
    """)
    assert blamed(report, "iterated") == marked()


def test_a_rare_hash_seed_in_a_child_process_is_met():
    report = check_source("""
        import subprocess, sys

        def run():
            program = "print(hash('name') % 8)"
            said = subprocess.check_output([sys.executable, "-S", "-c", program])  # blame
            assert int(said) != 3
    """, orders=None)  # fmt: skip
    assert [finding.kind for finding in report.findings] == ["wrong"]
    assert blamed(report) == marked()
