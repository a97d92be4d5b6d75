"""Training. Private: the interface is `jaxgo train` and its recipes.

A method is a `Trainer`: an `init`, a pure `step` and a recipe. `loop.train` runs any of them.
"""
