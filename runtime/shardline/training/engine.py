"""One rank's work, from the settings to the result. It is the same on every rank, and for every strategy."""

import logging
import math
import secrets
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from functools import partial

import torch
import torch.distributed as dist
from torch import Tensor

from shardline.errors import Conflict
from shardline.models.run import Result
from shardline.models.signature import Signature
from shardline.storage import open_store
from shardline.tasks import TaskKind
from shardline.tasks.loss import nonzero
from shardline.training.checkpoints import Checkpoints, random_state
from shardline.training.checkpoints.average import WeightAverage
from shardline.training.data.adapter import adapter_of
from shardline.training.data.feed import Batch, Feed, Work
from shardline.training.data.held_out import HeldOut
from shardline.training.data.opening import open_data, recorded_data
from shardline.training.data.samples import SampleFeed
from shardline.training.failures import memory_advice
from shardline.training.hardware import choose_precision, join_ranks, peak_flops
from shardline.training.metrics.evaluation import evaluate
from shardline.training.metrics.reporting import Reporter
from shardline.training.metrics.result import result_of
from shardline.training.metrics.totals import RunTotals, Totals
from shardline.training.metrics.tracking.tracker import Tracker, check_tracker
from shardline.training.optimization import Schedule
from shardline.training.runs.building import build_recipe, resolve_settings
from shardline.training.runs.origin import parent_in_use, recorded_origin
from shardline.training.runs.run_file import RunFile, save_example_inputs
from shardline.training.settings import Settings
from shardline.training.strategies import build_strategy
from shardline.training.strategies.base import Strategy

log = logging.getLogger(__name__)


def train(settings: Settings) -> Result:
    """Train, or resume. Raises Interrupted once a signal's checkpoint is saved."""
    if settings.report_to:
        check_tracker(settings.report_to)
    device = join_ranks(settings)
    with parent_in_use(settings, dist.get_rank()):
        return _train(settings, device)


def _train(settings: Settings, device: torch.device) -> Result:
    precision = choose_precision(settings, device)
    rank, store = dist.get_rank(), open_store(settings.out)
    earlier = RunFile.under_way(store)
    dataset = open_data(settings, earlier)
    settings = resolve_settings(dataset, settings, earlier)
    recipe, task, parent_step = build_recipe(dataset, settings, earlier, precision)
    record = RunFile(
        **Signature.fields_of(recipe.input_kind, task),
        **recorded_data(dataset),
        settings=settings.model_dump(exclude={"data", "weights", "out", "report_to"}),
        tracking_id=earlier.tracking_id if earlier else None,
        **recorded_origin(settings, earlier, parent_step),
        base_model=recipe.base_model,
    )
    record.check_same_run(store)
    if settings.report_to and not record.tracking_id:
        record = record.model_copy(update={"tracking_id": secrets.token_hex(8)})
    if earlier and earlier.is_finished_with(settings, store):  # so its record must not change
        kept = {
            "settings": record.settings | earlier.settings,
            "result": earlier.result,
            "code": earlier.code,
        }
        record = record.model_copy(update=kept)
    adapter, peak = adapter_of(recipe), peak_flops(device, precision)
    parameters = sum(parameter.numel() for parameter in recipe.model.parameters())
    totals = RunTotals(device, adapter.flops() if peak else None, peak)

    with ExitStack() as last, ExitStack() as stack:  # the tracker ends last, so no save waits for it
        held_out = stack.enter_context(closing(HeldOut(dataset, store, settings, earlier)))
        dataset = held_out.dataset
        stack.enter_context(memory_advice(settings, recipe, device))
        # Before the feed, or its forked workers would keep the model.
        strategy = build_strategy(recipe, task, settings, device, precision)
        own = adapter.feed(dataset, task, settings, device, is_new=not earlier)
        feed = stack.enter_context(closing(own or SampleFeed(dataset, recipe, task, settings, device)))
        if not record.result:
            record.settings["batch_size"] = None if settings.batch_tokens else feed.batch_size
        strategy.module.eval()
        feed.fit(strategy.forward, strategy.dtype)
        strategy.module.train()
        if settings.compile:
            strategy.compile()
        schedule = Schedule(strategy.optimizer, settings)
        average = WeightAverage(strategy.module, strategy.optimizer) if settings.ema else None
        random_state.seed(settings.seed + ((rank + 1) << 32) + rank)  # each rank draws its own dropout
        checkpoints = Checkpoints(
            store,
            strategy.module,
            strategy.optimizer,
            feed,  # type: ignore[arg-type]
            extra={"tally": totals, **strategy.extra},
            every_steps=settings.checkpoint_every,
            every_seconds=settings.checkpoint_seconds,
            keep=settings.keep,
            peer_timeout_seconds=settings.peer_timeout,
            average=average,
        )
        checkpoints.on_takeover = partial(record.check_same_run, store)
        run = stack.enter_context(checkpoints).run
        if earlier and checkpoints.resumed_from is None:
            raise Conflict(f"{store.uri} was deleted as this command began to resume it.")
        reporter = None
        if rank == 0:
            if recipe.example_inputs is None:
                save_example_inputs(run, feed.example_inputs)
            held_out.record(run)
            record.save(run)
            how = f"{settings.strategy}, {precision}, {dist.get_world_size()} x {device.type}"
            log.info("Training %s, %s parameters (%s).", settings.model, f"{parameters:,}", how)
            tracker = None
            if settings.report_to:
                tracker = last.enter_context(Tracker(settings.report_to, store, record, checkpoints.steps))
            reporter = stack.enter_context(Reporter(run, checkpoints.steps, task, tracker))
            checkpoints.on_save = reporter.log.flush
        Trainer(settings, task, strategy, schedule, average, feed, totals, checkpoints, reporter).run()
        checkpoints.wait()
        result = result_of(settings, task, strategy, feed, totals, checkpoints)
        result = result.model_copy(update={"val_left_out": held_out.left_out})
        if rank == 0 and (not record.result or result.steps != result.resumed_from):
            record.model_copy(update={"result": result}).save(run)
    return result


@dataclass
class Trainer:
    settings: Settings
    task: TaskKind
    strategy: Strategy
    schedule: Schedule
    average: WeightAverage | None
    feed: Feed
    totals: RunTotals
    checkpoints: Checkpoints
    reporter: Reporter | None  # rank 0 has the only one

    def run(self) -> None:
        if self.feed.val_loader is not None and not self.checkpoints.steps:
            scores = evaluate(self.strategy, self.feed, self.checkpoints.poll)
            self.totals.initial_scores = {
                name: each for name, each in scores.named.items() if math.isfinite(each)
            }
            if self.reporter:
                self.reporter.start(scores)
        while not (self._is_over() and self.totals.evaluated_at == self.checkpoints.steps):
            self.feed.loader.set_epoch(self.checkpoints.epoch)
            if not self._is_over():
                self._train_epoch()
            self._end_epoch()

    def _train_epoch(self) -> None:
        """The host waits for the GPU only to log or to save."""
        self.totals.start(self.feed.loader.stats)
        with closing(self.feed.steps()) as steps:
            for batches, epoch_share in steps:
                step, progress = self.checkpoints.steps + 1, self._progress(epoch_share)
                self.schedule.apply(progress)
                loss = self._step(batches)
                if self.average:
                    self.average.update(step)
                work = sum((batch.work for batch in batches), Work())
                self.totals.add_step(loss, work, self.feed.loader.stats)
                if step % self.settings.log_every == 0:
                    self._log(step)
                if self.reporter:
                    self.reporter.advance(progress)
                self.checkpoints.step()
                if self._is_over():
                    break

    def _step(self, batches: list[Batch]) -> Tensor:
        """One update, by the summed loss of all batches and ranks over their summed count.

        The strategies average gradients over the ranks, so the count is averaged too. It is known only
        after the last forward pass. So the first batch's count is assumed, and the update corrects it.
        """
        strategy, sums, counts = self.strategy, [], []
        for number, (inputs, target, _) in enumerate(batches, 1):
            with strategy.accumulating(last=number == len(batches)):
                loss = strategy.loss(strategy.forward(inputs), target)
                if number == 1:
                    assumed = nonzero(_mean_over_ranks(loss.weight)) * len(batches)
                strategy.backward(loss.total / assumed)
            sums.append(loss.total.detach())
            counts.append(loss.weight)
        if len(batches) == 1:
            strategy.update()
            return sums[0] / assumed
        count = nonzero(_mean_over_ranks(torch.stack(counts).sum()))
        strategy.update(gradient_scale=assumed / count)
        return torch.stack(sums).sum() / count

    def _log(self, step: int, *, ends_epoch: bool = False) -> None:
        self.totals.synchronize()
        window, self.totals.window = self.totals.window, Totals()
        if self.reporter and window.steps:
            lr = float(self.strategy.optimizer.param_groups[0]["lr"])
            self.reporter.window(step, self.checkpoints.epoch + 1, window, lr, ends_epoch=ends_epoch)

    def _end_epoch(self) -> None:
        """Also ends a run that --max-steps cuts short, whose epoch a later run may finish."""
        totals, checkpoints = self.totals, self.checkpoints
        self._log(checkpoints.steps, ends_epoch=True)
        totals.scores = None  # a resumed run may no longer be validated
        if self.feed.val_loader is not None:
            with self.average.applied() if self.average else nullcontext():
                totals.scores = evaluate(self.strategy, self.feed, checkpoints.poll)
            checkpoints.report(totals.scores.checkpoint_score(self.task))
        if self.reporter:
            self.reporter.epoch(checkpoints.steps, checkpoints.epoch + 1, totals.epoch, totals.scores)
        totals.final_loss, totals.evaluated_at = totals.epoch.loss, checkpoints.steps
        if self.feed.epoch_is_over:
            checkpoints.epoch += 1
            totals.epoch = Totals()
        checkpoints.save()

    def _is_over(self) -> bool:
        return self.settings.ends_by(self.checkpoints.epoch, self.checkpoints.steps)

    def _progress(self, epoch_share: float) -> float:
        """At the middle of the coming step, so that neither the first nor the last has a rate of zero."""
        epochs, steps = self.settings.last_epoch, self.settings.max_steps
        by_epochs = (self.checkpoints.epoch + epoch_share) / epochs if epochs else 0.0
        return max(by_epochs, (self.checkpoints.steps + 0.5) / steps if steps else 0.0)


def _mean_over_ranks(value: Tensor) -> Tensor:
    if (ranks := dist.get_world_size()) > 1:
        dist.all_reduce(value := value / ranks)
    return value
