"""Training recipes. They ship in the package as `jaxgo.recipes`."""
