"""Benchmarks of jaxgo and its peers. Private: the interface is `jaxgo bench`."""
