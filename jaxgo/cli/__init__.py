"""The `jaxgo` command. Private: its flags are the interface, not these modules.

Each module whose name has no leading underscore is a subcommand. It holds a dataclass `Options`,
whose docstring is the help text, and `run(options)`, which may return an exit status. Anything
slow to import is imported inside `run`.
"""
