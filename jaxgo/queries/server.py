"""Reading queries, and sharing the time among their searches.

Turns start in order of priority, and those that are alike share one search. Two searches run at a
time, so that pondering, which has no end, starves nothing. A third joins them if it outranks both.
"""

import contextlib
import functools
import heapq
import importlib.metadata
import itertools
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from jaxgo.engine.lines import Lines
from jaxgo.players import Thought, spec
from jaxgo.players.searching import SearchPlayer
from jaxgo.queries.job import Job, Reply, searches
from jaxgo.queries.query import Query, Refusal, Settings

_AT_ONCE = 2
_LONGEST_LINE = 1 << 22  # bytes
_ACTIONS = ("query_version", "clear_cache", "terminate", "terminate_all")


def serve(
    source: IO[bytes],
    sink: IO[bytes],
    player: spec.Spec = "best",
    *,
    visits: int = 400,
    human: Any = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Answer queries until the input has ended and all of them are done. No query raises.

    Args:
        source: A JSON object on each line.
        sink: The replies, likewise.
        player: One that searches, or a SPEC, which is made anew for each board.
        visits: For a query with no `maxVisits`.
        human: A human-style network, for `humanPolicy`.
        seed: For the searches.
        settings: Defaults for `overrideSettings`, such as `{"reportAnalysisWinratesAs": "BLACK"}`.

    Raises:
        ValueError: An argument is bad.
    """
    if visits < 1:
        raise ValueError(f"visits must be at least 1, not {visits}")
    if human is not None and getattr(human, "encoder", None) is None:
        raise ValueError("the human model must be one of KataGo's human-style networks")
    defaults = Settings.of(settings or {})
    spec.check_analyst(player, None)
    lines, is_open = Lines(source, _LONGEST_LINE), True
    server = _Server(sink, player, visits, human, seed, defaults)
    while is_open or server.is_busy:
        if is_open and (lines.is_waiting() or not server.is_busy):
            is_open = bool(line := lines.get())
            if line.strip():
                server.take(line)
        else:
            server.work()


class _Server:
    def __init__(
        self,
        sink: IO[bytes],
        player: spec.Spec,
        visits: int,
        human: Any,
        seed: int | None,
        settings: Settings,
    ) -> None:
        self._sink, self._visits, self._human, self._settings = sink, visits, human, settings
        self._analyst = functools.lru_cache(4)(lambda rules: spec.analyst(player, rules, None))
        self._random = np.random.default_rng(seed)
        self._arrivals = itertools.count()
        self._waiting: list[tuple[int, int, Job]] = []
        self._running: list[dict[Job, Iterator[Reply | None]]] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._running)

    def take(self, line: bytes) -> None:
        try:
            fields = json.loads(line, parse_constant=str)
        except (ValueError, RecursionError) as error:
            return self._send({"error": f"Could not parse the line as JSON: {error!s:.200}"})
        if not isinstance(fields, dict) or not isinstance(fields.get("id"), str):
            return self._send({"error": "A query must be a JSON object with a string 'id'"})
        with self._reporting([fields["id"]]):
            if "action" in fields:
                return self._act(fields)
            self._accept(Query.of(fields, self._settings))

    def work(self) -> None:
        """Give each running search a moment, by way of one of its jobs."""
        while self._waiting and self._has_room(self._waiting[0][2]):
            self._start()
        for search in self._running:
            steps = search.pop(job := next(iter(search)))
            if reply := next(steps, {}):
                self._send(reply)
            if reply is None or reply.get("isDuringSearch"):
                search[job] = steps
        self._running = [search for search in self._running if search]

    def _has_room(self, job: Job) -> bool:
        outranks = all(job.priority > next(iter(search)).priority for search in self._running)
        return len(self._running) < _AT_ONCE + outranks

    def _start(self) -> None:
        """The first job that waits, with others like it if they are enough to fill batches."""
        jobs = [first := heapq.heappop(self._waiting)[2]]
        with self._reporting(job.query.id for job in jobs):
            player = self._analyst(first.game.rules)
            if isinstance(player, SearchPlayer):
                least, most = player.room_for(first.state(), first.simulations)
                alike = sorted(each for each in self._waiting if each[2].is_like(first))[: most - 1]
                if 1 + len(alike) >= least:
                    jobs += [job for *_, job in alike]
                    self._waiting = sorted(set(self._waiting) - set(alike))
            thoughts = searches(jobs, player, int(self._random.integers(2**31)))
            self._running.append(dict(zip(jobs, map(self._replies, jobs, thoughts), strict=True)))

    def _replies(self, job: Job, thoughts: Iterator[Thought]) -> Iterator[Reply | None]:
        with self._reporting([job.query.id]):
            yield from job.replies(thoughts, self._human)

    def _accept(self, query: Query) -> None:
        game, turns = query.game(), query.turns()
        bans = query.bans(game.rules)
        for field in query.unused():
            self._send({"id": query.id, "field": field, "warning": "jaxgo ignores this field"})
        visits = query.visits(self._visits)
        for turn, priority in turns:
            # KataGo counts the root's own evaluation as a visit.
            job = Job(query, game, turn, priority, bans, max(visits - 1, 1))
            heapq.heappush(self._waiting, (-priority, next(self._arrivals), job))

    def _act(self, fields: Reply) -> None:
        action, turns = fields["action"], fields.get("turnNumbers")
        if action not in _ACTIONS:
            raise Refusal("action", f"It must be one of {', '.join(_ACTIONS)}")
        if action == "terminate" and not isinstance(fields.get("terminateId"), str):
            raise Refusal("terminateId", "It must be the id of a query")
        if not isinstance(turns, list | None):
            raise Refusal("turnNumbers", "It must be a list of turns")
        if action == "query_version":
            fields |= {"version": importlib.metadata.version("jaxgo"), "git_hash": "<omitted>"}
        self._send(fields)
        if not action.startswith("terminate"):
            return
        for job in (*itertools.chain(*self._running), *(job for *_, job in self._waiting)):
            is_named = action == "terminate_all" or job.query.id == fields["terminateId"]
            job.is_stopped |= is_named and (turns is None or job.turn in turns)
        for *_, job in sorted(self._waiting):
            if job.is_stopped:
                self._send(job.head() | {"noResults": True})
        self._waiting = sorted(each for each in self._waiting if not each[2].is_stopped)

    @contextlib.contextmanager
    def _reporting(self, names: Iterable[str]) -> Iterator[None]:
        """An error goes to each of `names`, which are read only then."""
        try:
            yield
        except BrokenPipeError:
            raise
        except Exception as error:  # No query may end the others.
            if not isinstance(error, ValueError):
                print(f"jaxgo analysis: {error!r}", file=sys.stderr)
            field = {"field": error.field} if isinstance(error, Refusal) else {}
            for name in names:
                self._send({"id": name, "error": " ".join(str(error).split())[:500], **field})

    def _send(self, reply: Reply) -> None:
        self._sink.write(json.dumps(reply, separators=(",", ":"), allow_nan=False).encode() + b"\n")
        self._sink.flush()
