"""A page to play and review games on. `jaxgo serve` starts it; nothing here is public.

The page, in `page/`, owns the game tree, and sends a line of it with each question. The server
keeps only caches. In reading order: `positions` plays a line, `records` reads and writes SGF,
`players` and `counting` ask the engine, `workers` keeps those off the event loop, `routes` is the
wire, `guard` says who may use it, and `server` listens.
"""

try:
    import fastapi  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError as error:
    raise ImportError("the page needs FastAPI and Uvicorn: install jaxgo's `web` extra") from error

__all__: list[str] = []
