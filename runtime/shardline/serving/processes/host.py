"""The main process's side of the models: it lends them to the server processes, and runs them."""

import asyncio
import pickle
import socket
from contextlib import suppress
from functools import partial
from typing import Any

from shardline.serving.counters import Counters
from shardline.serving.processes.channel import Channel, Report
from shardline.serving.processes.messages import Admit, CatchUp, Edition, Get, Outcome, Prepare, Release, Run
from shardline.serving.refusals import Unavailable
from shardline.serving.repository import Repository
from shardline.serving.served import ServedModel

_Lent = dict[int, ServedModel]


class ModelHost:
    def __init__(self, repository: Repository, counters: Counters) -> None:
        self._repository = repository
        self._counters = counters
        self._lent: dict[Channel, _Lent] = {}
        self._published: Edition | None = None
        self._publishing = asyncio.Lock()

    async def connect(self, end: socket.socket) -> Channel:
        lent: _Lent = {}
        channel = await Channel(partial(self._answer, lent)).open(end)
        async with self._publishing:
            self._lent[channel], self._published = lent, None
        channel.closed.add_done_callback(lambda _: self._lent.pop(channel).clear())
        await self.publish()
        return channel

    async def publish(self) -> None:
        """Bring any change into force, in all processes at one instant, once each is ready for it."""
        async with self._publishing:
            repository = self._repository
            synced, problems, live = repository.synced, repository.problems, repository.live
            canaries = repository.canaries
            on_trial = (model for model, _ in canaries.values())
            models = {id(model): model for model in (*live.values(), *on_trial, *repository.loaded())}
            edition = Edition(
                live={name: id(model) for name, model in live.items()},
                alive={key: model.alive for key, model in models.items()},
                problems=problems,
                synced=synced,
                failed_loads=repository.failed_loads,
                canaries={name: (id(model), percent) for name, (model, percent) in canaries.items()},
                dropped_canaries=repository.dropped_canaries,
            )
            if edition == self._published:
                return
            number, pickled, calls = self._counters.edition + 1, dict[int, bytes](), []
            for channel, lent in list(self._lent.items()):
                for key in (new := models.keys() - lent.keys()) - pickled.keys():
                    pickled[key] = await asyncio.to_thread(pickle.dumps, models[key].remote())
                lent |= models
                calls.append(_tell(channel, Prepare(number, edition, {key: pickled[key] for key in new})))
            await asyncio.gather(*calls)
            self._counters.edition, self._published = number, edition
            await asyncio.gather(*(_tell(channel, CatchUp()) for channel in self._lent))

    async def _answer(
        self, lent: _Lent, message: Run | Get | Release | Admit | Outcome, report: Report
    ) -> Any:
        match message:
            case Run(key, work):
                return await lent[key].run(work, report)
            case Get(name, version):
                model = await self._repository.get(name, version)
                await asyncio.shield(self.publish())
                return id(model)
            case Release(key):
                del lent[key]
            case Admit():
                return await self._repository.admit_to_canary(*message)
            case Outcome():
                self._repository.record_for_canary(*message)
        return None


async def _tell(channel: Channel, message: object) -> None:
    with suppress(Unavailable):  # the process has ended, and its successor will be told
        await channel.call(message)
