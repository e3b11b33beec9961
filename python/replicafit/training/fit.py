"""The main job: from a data set to an ensemble."""

from collections.abc import Iterable
from contextlib import closing, nullcontext
from typing import Any

from replicafit.data import Dataset
from replicafit.ensemble import Ensemble
from replicafit.model.choices import ModelChoice
from replicafit.model.methods import GaussNewton, Genetic
from replicafit.model.plan import Plan
from replicafit.support.arguments import ReplicaChoice, replica_numbers, thread_count
from replicafit.support.errors import ArgumentError
from replicafit.support.files import claimed
from replicafit.support.progress import progress_bar
from replicafit.support.typing import PathLike, Record, Train
from replicafit.training import engine
from replicafit.training.records import gather, scatter
from replicafit.training.running.checkpoint import Checkpoint
from replicafit.training.running.distribute import AnyExecutor, check_executor, spread
from replicafit.training.settings import Constraints, Parameters, fit_settings

# Enough to fill the genetic method's vector lanes. Large fits take a multiple, which spares the
# scheduler and still makes this many tasks.
REPLICAS_PER_TASK, LEAST_TASKS = 16, 30


class FitInterrupted(KeyboardInterrupt):
    """Ctrl-C during a fit. `partial` holds the replicas that were finished, if any were."""

    def __init__(self, partial: Ensemble | None = None) -> None:
        super().__init__(
            f"{len(partial)} replicas were finished. They are in this exception's .partial, "
            "which in a notebook is sys.last_value.partial."
            if partial
            else "no replica was finished"
        )
        self.partial = partial


def _train_batch(train: Train, batch: tuple[list[int], int]) -> list[Record]:
    records: list[Record] = []
    train(*batch, records.extend)
    return records


def _complete(
    plan: Plan,
    numbers: list[int],
    finished: Iterable[Record],
    threads: int | None,
    executor: AnyExecutor | None,
    store: Checkpoint | None,
    bar: Any,
) -> Ensemble:
    """Train those of the numbered replicas that are not yet finished."""
    wanted = set(numbers)
    records = {int(record["number"]): record for record in finished if record["number"] in wanted}
    pending = [number for number in numbers if number not in records]

    def receive(batch: list[Record]) -> None:
        records.update((record["number"], record) for record in batch)
        if store:
            store.add(batch)
        bar.update(len(batch))

    bar.set_description("training")
    bar.unit = "replica"
    bar.reset(len(pending))
    try:
        if executor is None:
            engine.prepare(plan)(pending, threads, receive)
        else:
            size = REPLICAS_PER_TASK * (threads or 1)
            size *= min(max(len(pending) // (size * LEAST_TASKS), 1), 4)
            tasks = [(pending[i : i + size], threads or 1) for i in range(0, len(pending), size)]
            with closing(spread(executor, engine.prepare, plan, _train_batch, tasks)) as batches:
                for batch in batches:
                    receive(batch)
    except KeyboardInterrupt:
        partial = gather(plan, records.values(), numbers) if records else None
        raise FitInterrupted(partial) from None
    finally:
        if store:
            store.flush()
    return gather(plan, records.values())


def fit(
    data: Dataset,
    replicas: ReplicaChoice = 1000,
    seed: int = 1,
    *,
    method: GaussNewton | Genetic | None = None,
    model: ModelChoice = None,
    parameters: Parameters = None,
    constraints: Constraints = (),
    scatter: bool = False,
    training_seed: int | None = None,
    fluctuate: bool = True,
    threads: int | None = None,
    executor: AnyExecutor | None = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> Ensemble:
    """Train one network on each Monte Carlo replica of the data.

    Args:
        replicas: How many, or a range of their numbers, which count from 1.
        seed: Of the data replicas, and of the training unless `training_seed` is given.
        method: `GaussNewton()` by default, or the paper's `Genetic()`.
        model: Overrides of the default model, or a dictionary of them by function.
        parameters: Physical parameters by name, for `measures=` and prefactors to use.
        constraints: Conditions that every member obeys.
        scatter: Whether to estimate an extra error for each experiment, and carry it into the
            band. An experiment with no errors at all is always fitted so.
        fluctuate: If false, every network is trained on the central data.
        threads: By default all cores, or with an executor one for each task.
        executor: A `dask.distributed` client or a `concurrent.futures` executor.
        checkpoint: A folder for finished replicas. A fit resumes from what it finds there.
        progress: Whether to show a bar. By default it shows in a terminal and in Jupyter.

    A replica is the same whatever the threads, the executor and the other replicas.
    """
    settings = fit_settings(
        data, method, model, seed, training_seed, fluctuate, parameters, constraints, scatter
    )
    numbers, threads = replica_numbers(replicas), thread_count(threads)
    check_executor(executor)
    store = None if checkpoint is None else Checkpoint(checkpoint)
    claim = claimed(store.folder.resolve()) if store else nullcontext()
    with claim, progress_bar(progress, "choosing the model", None, "trial") as bar:
        if store and (resumed := store.resume(data, settings)):
            plan, finished = resumed
        else:
            plan, finished = engine.make_plan(data, settings, threads, bar.update), []
            if store:
                finished = store.begin(plan)
        return _complete(plan, numbers, finished, threads, executor, store, bar)


def extend(
    ensemble: Ensemble,
    replicas: ReplicaChoice,
    *,
    only_new: bool = False,
    threads: int | None = None,
    executor: AnyExecutor | None = None,
    progress: bool | None = None,
) -> Ensemble:
    """Add those of `replicas` that the ensemble lacks: `extend(ensemble, 2000)` has 1 to 2000.

    With `only_new`, the result is a shard of the added replicas alone, for `merge`.
    """
    training = ensemble.fitted()
    engine.check_extendable(training.plan)
    asked, held = set(replica_numbers(replicas)), set(training.numbers.tolist())
    numbers = sorted(asked - held if only_new else asked | held)
    if not numbers or (asked < held):
        raise ArgumentError(
            "the ensemble has all of these replicas already. "
            f"A number is the total wanted, and it has {len(held)}."
        )
    check_executor(executor)
    with progress_bar(progress, "training", len(numbers), "replica") as bar:
        finished = scatter(ensemble)
        return _complete(
            training.plan, numbers, finished, thread_count(threads), executor, None, bar
        )
