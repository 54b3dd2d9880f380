"""The training loop."""

import logging
import math
import os
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np
import torch

from tracecap.errors import Stopped, TracecapError
from tracecap.files.atomic import TEMPORARY
from tracecap.files.locks import try_lock
from tracecap.files.memory import explaining_memory
from tracecap.model.config import TrainConfig
from tracecap.model.data.dataset import Batches
from tracecap.model.data.loader import stream
from tracecap.model.data.order import TrainingOrder
from tracecap.model.decoding.inference import caption_groups, each_caption, mean_losses, references
from tracecap.model.devices import Compute, joined_compute
from tracecap.model.losses.criterion import Criterion
from tracecap.model.run import Progress, Run, Validation
from tracecap.model.training.fine_tuning import inherit
from tracecap.model.training.journal import Journal, Meter
from tracecap.model.training.learner import Learner
from tracecap.model.training.preparation import STARTING, Job, configure, prepare
from tracecap.model.training.request import TrainRequest
from tracecap.model.training.schedule import Schedule
from tracecap.model.training.self_critical import FREQUENCIES, SelfCriticalSampler
from tracecap.model.training.signals import deferring_stops

Metric = Callable[[list[str], list[list[str]]], float]
"""CIDEr-D of captions against their references. It is passed in, as `model` holds no metrics."""

log = logging.getLogger(__name__)


def train(request: TrainRequest, metric: Metric) -> None:
    """Train the run to its last step, from its checkpoint if it has one."""
    _, config = configure(request)
    with joined_compute(config.train) as compute, ExitStack() as stack:
        if compute.rank > 0:
            logging.getLogger("tracecap").setLevel(logging.ERROR)
        config = (job := prepare(request)).run.record.config
        if job.run.last_progress().reaches(config.train.steps):
            if config.decode != Run.open(request.run).record.config.decode:
                log.warning("The run keeps its decode settings. Give them to evaluate or caption.")
            log.info(f"{request.run} is finished. To train afresh, name another --run.")
            return
        if compute.rank == 0:
            _claim(job.run, stack)
        _announce(job, compute)
        with explaining_memory("Training", _more_parts(config.train)):
            _loop(job, new_learner(job, compute), metric)
    log.info(f"{request.run} is finished.")


def new_learner(job: Job, compute: Compute) -> Learner:
    config = job.run.record.config
    tokens = job.training.narratives["tokens"].clip(max=config.data.max_tokens - 1) + 1
    torch.manual_seed(config.train.seed)
    model = job.run.new_model()
    if job.parent:
        inherit(model, job.parent)
    elif not job.run.base:
        model.initialise(torch.from_numpy(job.token_counts()))
    policy = config.train.self_critical > 0
    sampler = SelfCriticalSampler(job.training, config, job.run.folder) if policy else None
    criterion = Criterion(config.loss, float(tokens.mean()), job.run.family.losses, policy)
    return Learner(model, criterion, Schedule(config.train, len(job.training)), compute, sampler)


def training_batches(job: Job, compute: Compute) -> Batches:
    config = job.run.record.config
    order = TrainingOrder(job.training.narratives, config)
    return Batches(job.training, config, order, compute.rank, compute.ranks)


def _loop(job: Job, learner: Learner, metric: Metric) -> None:
    run, config, compute = job.run, learner.config, learner.compute
    saved = run.last_progress()
    if saved.step:
        learner.restore(run.load(learner.model, "last"))
    first, switch = saved.step + 1, learner.schedule.likelihood_steps

    with ExitStack() as stack:
        signals = stack.enter_context(deferring_stops())
        journal = None
        if compute.rank == 0:
            journal = stack.enter_context(Journal(run.folder, saved, config.steps))
        if journal and not saved.validated:
            saved = _keep_the_best(job, learner, metric, journal, saved)
        steps = range(saved.step, config.steps)
        batches = stream(training_batches(job, compute), steps, compute.device)
        stack.enter_context(closing(batches))
        meter = Meter(compute)
        for step, (batch, members) in enumerate(meter.timed(batches), first):
            meter.add(learner.step(batch, step - 1, members), len(members))
            if step == first <= switch < config.steps:  # by now all else has its memory
                _rehearse(job, learner)

            stop = compute.highest(signals[-1] if signals else 0)
            validate = step == config.steps or step % config.validate_every == 0
            switching = step == switch < config.steps
            save = validate or switching or stop or step % config.checkpoint_every == 0
            if not (save or step % config.log_every == 0):
                continue

            reading = meter.read()
            if not math.isfinite(reading["total"]) or (save and not _finite(learner)):
                raise TracecapError(_diverged(run, step))
            if save:
                saved = Progress(step, saved.best, validated=not (validate and len(job.held_out)))
            if journal:
                rate = learner.schedule.learning_rate(step - 1)
                journal.write(step, "training", reading | {"learning_rate": rate})
                if switching:  # papers report scores from both before and after
                    run.save("likelihood", learner.model, Progress(step, saved.best), {})
                if save:
                    run.save("last", learner.model, saved, learner.state())
                    (run.folder / STARTING).unlink(missing_ok=True)
                if not (saved.validated or stop):  # a kill follows a stop, within seconds
                    saved = _keep_the_best(job, learner, metric, journal, saved)
            if stop and not saved.reaches(config.steps):
                compute.highest(0)  # no rank leaves before the checkpoint is whole
                raise Stopped(
                    f"Saved {run.folder} at step {step}. The same command resumes it.", stop
                )
            meter.restart()


def _rehearse(job: Job, learner: Learner) -> None:
    """Runs out of memory now, if the self-critical steps would in some hours."""
    config, compute = job.run.record.config, learner.compute
    what = f"A trial of the self-critical steps, from step {learner.schedule.likelihood_steps:,},"
    plain = config.changed({"train.features_on_device": False, "train.workers": 0})
    order = TrainingOrder(job.training.narratives, config)
    batches = Batches(job.training, plain, order, compute.rank, compute.ranks)
    with explaining_memory(what, _more_parts(config.train)):
        for batch, _ in stream(batches, order.largest(), compute.device):
            learner.rehearse(batch)


def _more_parts(config: TrainConfig) -> str:
    return f"Compute each batch in more parts, with --set train.accumulate={2 * config.accumulate}"


def _keep_the_best(
    job: Job, learner: Learner, metric: Metric, journal: Journal, saved: Progress
) -> Progress:
    """Validate the step that was saved last, and note that in its checkpoint."""
    validation = _validate(job, learner, metric, journal, saved.step)
    progress = Progress(saved.step, saved.best)
    if validation.beats(saved.best) or validation.loss == 0:  # nothing to judge by
        progress = Progress(saved.step, validation)
        job.run.save("best", learner.model, progress, {})
    job.run.save("last", learner.model, progress, learner.state())
    return progress


def _validate(
    job: Job, learner: Learner, metric: Metric, journal: Journal, step: int
) -> Validation:
    """Losses and greedy captions on the images held out from the training split."""
    model, corpus, compute = learner.model.eval(), job.held_out, learner.compute
    greedy = {"decode.beam": 1, "decode.temperature": 0}
    config = job.run.record.config.for_decoding(greedy)
    values = mean_losses(model, learner.criterion, corpus, config, compute)
    try:
        groups, spoken = caption_groups(corpus), references(job.store, corpus, config.data.reverse)
        asked = corpus.subset(np.array([group[0] for group in groups]))
        captions = [text for _, text in sorted(each_caption(model, asked, config, compute))]
        values["CIDEr-D"] = metric(captions, [[spoken[i] for i in group] for group in groups])
    except Exception as error:
        log.warning(f"CIDEr-D failed at step {step}, and training goes on: {error}")
    model.train()
    journal.write(step, "validation", values)
    # A pretrained model's few steps move CIDEr-D by less than its noise, so the loss decides.
    metric_decides = not job.run.base
    return Validation(step, values["generation"], values.get("CIDEr-D") if metric_decides else None)


def _claim(run: Run, stack: ExitStack) -> None:
    run.folder.mkdir(parents=True, exist_ok=True)
    lock = stack.enter_context((run.folder / ".lock").open("ab"))
    if not try_lock(lock):
        raise TracecapError(f"Another command is training {run.folder}.")
    os.register_at_fork(after_in_child=lock.close)  # the loader's workers can outlive a kill
    for leftover in run.folder.glob(TEMPORARY):
        leftover.unlink()
    if run.last_progress().step == 0:  # those of an attempt that saved nothing may be of other data
        (run.folder / FREQUENCIES).unlink(missing_ok=True)
        (run.folder / STARTING).touch()
    run.write()


def _announce(job: Job, compute: Compute) -> None:
    record, step = job.run.record, job.run.last_progress().step
    uses = [f"τ = {record.tau_ms / 1000:g} s"] * record.config.model.trace
    uses += [f"{record.config.data.source} targets"] * record.config.needs_targets
    log.info(
        f"{f'Resuming at step {step:,}' if step else 'Training'}: {record.preset}, with "
        f"{' and '.join([*uses, f'the features {record.features.name}'])}. "
        f"{len(job.training):,} narratives, {len(job.held_out):,} more held out, "
        f"{len(job.run.vocabulary):,} tokens, on {compute.ranks} × {compute.device.type}."
    )


def _finite(learner: Learner) -> bool:
    return bool(torch.stack([p.isfinite().all() for p in learner.parameters.values()]).all())


def _diverged(run: Run, step: int) -> str:
    saved = run.last_progress().step
    kept = f" The last good checkpoint, of step {saved}, is kept." if saved else ""
    return (
        f"The loss or the weights of {run.folder} are not finite at step {step}.{kept} "
        "Try train.precision=float32, or a lower train.learning_rate in a new --run."
    )
