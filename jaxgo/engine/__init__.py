"""The one engine behind GTP, the JSON analysis, the page and matches, which only translate.

In reading order: `transcript` is a game in progress, and `board` its positions; `search` runs a
player within a limit; `ending` decides when to pass or resign; `engine` puts those together, with
`clock` and `warm_up` for time; `remote` and `client` let an outside program stand in. The count is
`jaxgo.territory.count`. Nothing here is public.
"""

__all__: list[str] = []
