"""Checkpoints, interrupts, executors and shards."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import replicafit as rf
from replicafit.training.running.distribute import spread
from samples import QUICK, SHORT, members, wave, wave_data

# A fit that would take hours; it says when it has a replica, and what it finds after Ctrl-C.
ENDLESS = """
import sys, replicafit as rf
from replicafit.training.running.checkpoint import Checkpoint
add = Checkpoint.add
Checkpoint.add = lambda self, batch: (add(self, batch), batch and print("training", flush=True))
data = rf.load("f2p").data
rf.fit(data, 10**6, checkpoint=folder, progress=False)
"""
AFTERWARDS = """
partial = interrupt.partial
assert partial.partial and repr(partial).startswith("PARTIAL RESULT")
again = rf.fit(data, partial.training.numbers[:2], progress=False)
assert (again.predict_data(data).members == partial.predict_data(data).members[:2]).all()
print("fitted again")
"""


def quick_fit(replicas=60, **options):
    return rf.fit(wave_data(), replicas, **{"model": QUICK, **options})


def test_a_fit_that_is_killed_20_times_ends_as_an_unbroken_one(tmp_path):
    wave_data(200).to_csv(tmp_path / "wave.csv")
    (tmp_path / "card.yaml").write_text(
        "data: [wave.csv]\nreplicas: 4000\nmodel: {layers: [8, 6], activation: tanh}"
    )
    program = (
        "from replicafit.training.running import checkpoint; checkpoint.WRITE_INTERVAL = 0\n"
        "from replicafit.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "fit", "card.yaml", "--threads", "1", "-o"]
    subprocess.run([*command, "unbroken"], cwd=tmp_path, check=True, capture_output=True)
    rng, folder = random.Random(1), tmp_path / "broken.checkpoint"
    for _ in range(20):
        before, process = (
            set(folder.glob("*")),
            subprocess.Popen([*command, "broken"], cwd=tmp_path),
        )
        # Any new file will do, a half-written one too.
        while process.poll() is None and set(folder.glob("*")) <= before:
            time.sleep(0.0005)
        time.sleep(rng.choice([0, 0.002, 0.05]) * rng.random())
        process.kill()
        process.wait()
    subprocess.run([*command, "broken"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "broken").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not folder.exists()


@pytest.mark.parametrize("options", [{}, {"method": SHORT, "model": None}])
def test_a_checkpoint_is_resumed_and_not_trained_again(tmp_path, options):
    quick_fit(20, checkpoint=tmp_path / "c", **options)
    resumed = quick_fit(30, checkpoint=tmp_path / "c", **options)
    assert np.array_equal(members(resumed), members(quick_fit(30, **options)))
    numbers = []
    for path in (tmp_path / "c").glob("replicas-*"):
        with np.load(path) as batch:
            numbers += batch["number"].tolist()
    assert sorted(numbers) == list(range(1, 31))


def test_a_checkpoint_of_another_fit_is_never_mixed_in(tmp_path):
    quick_fit(3, checkpoint=tmp_path / "a")
    with pytest.raises(rf.ArgumentError, match=r"other settings \(seed"):
        quick_fit(3, seed=2, checkpoint=tmp_path / "a")
    with pytest.raises(rf.ArgumentError, match="other data"):
        rf.fit(wave_data(seed=1), 3, model=QUICK, checkpoint=tmp_path / "a")
    with pytest.raises(rf.ArgumentError, match="not a checkpoint"):
        quick_fit(3, checkpoint=tmp_path)
    quick_fit(3, seed=2, checkpoint=tmp_path / "b")
    next((tmp_path / "b").glob("replicas-*")).rename(tmp_path / "a" / "replicas-stray.zip")
    with pytest.raises(rf.ArchiveError, match="another fit"):
        quick_fit(3, checkpoint=tmp_path / "a")


@pytest.mark.parametrize("name", ["replicas-*", "plan.zip"])
def test_a_cut_off_checkpoint_file_costs_only_what_it_held(tmp_path, name):
    for count in (5, 10):
        whole = quick_fit(count, checkpoint=tmp_path)
    victim = next(tmp_path.glob(name))
    kept = set(tmp_path.glob("replicas-*")) - {victim}
    victim.write_bytes(victim.read_bytes()[:-100])
    with pytest.warns(rf.ReplicafitWarning, match=f"{victim.name}.*cut off"):
        assert np.array_equal(members(quick_fit(10, checkpoint=tmp_path)), members(whole))
    numbers = []
    for path in set(tmp_path.glob("replicas-*")) - {victim}:
        with np.load(path) as batch:
            numbers += batch["number"].tolist()
    assert sorted(numbers) == list(range(1, 11)) and all(path.exists() for path in kept)


def test_a_real_sigint_keeps_the_finished_replicas(tmp_path):
    script = f"""
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
folder = {str(tmp_path / "c")!r}
try:
    exec({ENDLESS!r})
except KeyboardInterrupt as interrupt:
    exec({AFTERWARDS!r})
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "training\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[0].endswith("fitted again\n")


def test_a_real_jupyter_kernel_is_interrupted(tmp_path):
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel()
    printed = []

    def watch(message):
        printed.append(message["content"].get("text", ""))
        if "training" in printed[-1] and "".join(printed[:-1]) == "":
            manager.interrupt_kernel()

    try:
        code = f"folder = {str(tmp_path / 'c')!r}\n{ENDLESS}"
        reply = client.execute_interactive(
            code, output_hook=watch, timeout=120, stop_on_error=False
        )
        assert reply["content"]["ename"] == "FitInterrupted"
        client.execute_interactive(
            f"interrupt = sys.last_value\n{AFTERWARDS}", output_hook=watch, timeout=120
        )
        assert "fitted again" in "".join(printed)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def forked_members():
    return members(quick_fit())


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_child_forked_after_a_fit_can_fit(fitted):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(forked_members).get(120), members(fitted))


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_an_executor_gives_the_members_of_a_local_fit(fitted, kind):
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(3) if kind == "threads" else ProcessPoolExecutor(2, spawn) as executor:
        assert np.array_equal(members(quick_fit(executor=executor)), members(fitted))
        remote = rf.closure_test(wave_data(), wave, 2, 3, 4, model=QUICK, executor=executor)
    assert remote.ratio == rf.closure_test(wave_data(), wave, 2, 3, 4, model=QUICK).ratio


def slowly_added(shared, item):
    time.sleep(0.005)
    return shared + item, os.getpid()


@pytest.mark.parametrize("kind", ["threads", pytest.param("processes", marks=pytest.mark.slow)])
def test_the_data_are_not_sent_with_every_task(kind):
    class Counting(Executor):
        """It tells nothing of its size."""

        sent = 0

        def submit(self, function, key, payload, item):
            self.sent += payload is not None
            return pool.submit(function, key, payload, item)

    spawn, executor = multiprocessing.get_context("spawn"), Counting()
    with ThreadPoolExecutor(2) if kind == "threads" else ProcessPoolExecutor(2, spawn) as pool:
        results = list(spread(executor, abs, -len(kind), slowly_added, range(150)))
    assert sorted(total for total, _ in results) == [len(kind) + item for item in range(150)]
    assert 1 <= executor.sent <= 4


@pytest.mark.slow
def test_a_dask_client_need_not_be_the_default_one():
    from distributed import Client

    options = {"processes": False, "n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(set_as_default=False, protocol="tcp", **options) as client:
        assert np.array_equal(members(quick_fit(5, executor=client)), members(quick_fit(5)))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dask_cluster_survives_the_death_of_a_worker(tmp_path):
    from distributed import Client, LocalCluster

    data, model, folder = wave_data(200), rf.Model(layers=(8, 6), activation="tanh"), tmp_path / "c"
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        victim, seen = next(iter(client.run(os.getpid).values())), []

        def kill_midway():
            while not (batches := list(folder.glob("replicas-*"))):
                time.sleep(0.005)
            os.kill(victim, signal.SIGKILL)
            seen.append(len(batches))

        threading.Thread(target=kill_midway, daemon=True).start()
        remote = rf.fit(data, 1500, model=model, executor=client, checkpoint=folder)
        assert seen and seen[0] < len(list(folder.glob("replicas-*")))
    assert np.array_equal(members(remote), members(rf.fit(data, 1500, model=model)))


def test_shards_merge_and_ensembles_extend(fitted, tmp_path):
    first, second = quick_fit(range(1, 26)), quick_fit(range(26, 61))
    for name, ensemble in {
        "fit": fitted,
        "merged": rf.merge(second, first),
        "extended": rf.extend(first, 60),
        "extended in a shard": rf.merge(first, rf.extend(first, 60, only_new=True)),
    }.items():
        ensemble.save(tmp_path / name)
        assert (tmp_path / name).read_bytes() == (tmp_path / "fit").read_bytes()


def test_merge_refuses_what_does_not_belong_together_and_reports_gaps():
    first = quick_fit(5)
    with pytest.raises(rf.ArgumentError, match="overlap in replicas 4-5"):
        rf.merge(first, quick_fit(range(4, 9)))
    with pytest.raises(rf.ArgumentError, match="differ in their settings"):
        rf.merge(first, quick_fit([6], training_seed=2))
    with pytest.raises(rf.ArgumentError, match="differ in their data"):
        rf.merge(first, rf.fit(wave_data(seed=1), [6], model=QUICK))
    with pytest.warns(rf.ReplicafitWarning, match="6-7, 9 are missing"):
        assert len(rf.merge(first, quick_fit([8, 10]))) == 7
