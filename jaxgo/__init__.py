"""The game of Go in JAX."""
