"""`python -m jaxgo` is the `jaxgo` command."""

from jaxgo.cli._main import main

if __name__ == "__main__":
    main()
