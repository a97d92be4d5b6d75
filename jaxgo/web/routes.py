"""The page's files, and its questions. The routes are private to the page."""

import threading
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import Field

from jaxgo.go.rules import MAX_SIZE, Rules
from jaxgo.sgf.errors import excerpt
from jaxgo.web import records
from jaxgo.web.counting import final_count
from jaxgo.web.players import Players
from jaxgo.web.positions import Line, describe
from jaxgo.web.workers import Worker

_MOST_BOARDS = 512  # in one answer
_MOST_SECONDS = 30.0  # of one search
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {path.name: path for path in Path(__file__).with_name("page").iterdir()}


class _Boards(Line):
    start: int = Field(ge=0)


class _Search(Line):
    player: str
    seconds: float = Field(0, ge=0, le=_MOST_SECONDS)
    rates: list[Annotated[float, Field(ge=0, le=1)]] = Field([], max_length=8)


class _Count(Line):
    marks: str | None = Field(None, max_length=MAX_SIZE**2)
    recorded: str = ""


class Routes:
    """Boards and files have one thread and searches another, so that neither waits on the other."""

    def __init__(self, players: Players, rules: Rules) -> None:
        self._players, self._rules = players, rules
        self._quick, self._slow = Worker("boards"), Worker("engine")
        # FastAPI's pages of documentation would load scripts from the network.
        self.app = app = FastAPI(openapi_url=None, docs_url=None, redoc_url=None)
        app.add_exception_handler(ValueError, _refuse)
        app.add_exception_handler(RequestValidationError, _refuse)
        app.get("/")(lambda: _file("index.html"))
        app.get("/{name}")(_file)
        for route in (
            *(self.options, self.new, self.open, self.save, self.boards),
            *(self.prepare, self.move, self.analyse, self.owners, self.count),
        ):
            app.post(f"/api/{route.__name__}", response_model=None)(route)

    def close(self, wait: bool) -> None:
        self._players.engines.close(wait=False)  # or a search might wait for an outside program
        self._quick.close(wait)
        self._slow.close(wait)
        self._players.engines.close(wait)

    async def options(self) -> Any:
        rows, cols = self._rules.size
        size = str(rows) if rows == cols else f"{rows}x{cols}"
        return {"players": [*self._players.menu], "size": size, "most_bytes": records.MOST_BYTES}

    async def new(self, request: Request, game: records.NewGame) -> Any:
        return await self._quick.run(request, lambda _: records.new(game))

    async def open(self, request: Request, game: int | None = None) -> Any:
        data = await request.body()
        return await self._quick.run(request, lambda _: JSONResponse(records.read(data, game)))

    async def save(self, request: Request, entries: records.Entries) -> Any:
        text = await self._quick.run(request, lambda _: records.write(entries))
        return Response(text.encode(errors="replace"), media_type="application/x-go-sgf")

    async def boards(self, request: Request, line: _Boards) -> Any:
        """The boards from a node on, as far as the line can be followed."""
        if not 0 < len(line.nodes) - line.start <= _MOST_BOARDS:
            raise ValueError(f"ask for 1 to {_MOST_BOARDS} boards at a time")

        def play(stop: threading.Event) -> Response:
            boards, fault = [], None
            try:
                for board in line.boards(line.start):
                    boards.append(describe(board))
                    if stop.is_set():
                        break
            except ValueError as error:
                fault = str(error)
            return JSONResponse({"boards": boards, "fault": fault})

        return await self._quick.run(request, play)

    async def prepare(self, request: Request, ask: _Search) -> Any:
        return await self._slow.run(
            request, lambda stop: self._players.prepare(ask.player, ask.game(), stop)
        )

    async def move(self, request: Request, ask: _Search) -> Any:
        return await self._think(request, ask, self._players.move, ask.rates)

    async def analyse(self, request: Request, ask: _Search) -> Any:
        return await self._think(request, ask, self._players.analyse)

    async def owners(self, request: Request, ask: _Search) -> Any:
        return await self._think(request, ask, self._players.owners)

    async def count(self, request: Request, ask: _Count) -> Any:
        return await self._slow.run(
            request, lambda _: final_count(ask.game(), ask.marks, ask.recorded)
        )

    async def _think(self, request: Request, ask: _Search, question: Any, *more: Any) -> Any:
        return await self._slow.run(
            request, lambda stop: question(ask.player, ask.game(), ask.seconds, stop, *more)
        )


def _file(name: str) -> Response:
    path = _FILES.get(name)
    if path is None or path.suffix not in _TYPES:
        raise HTTPException(404, "there is no such page")
    return FileResponse(path, media_type=_TYPES[path.suffix])


def _refuse(_: Request, error: Exception) -> Response:
    cause = str(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        cause = f"{excerpt(str(first['loc'][-1]))}: {first['msg'].lower()}"
    return JSONResponse({"detail": cause.encode(errors="replace").decode()}, 400)
