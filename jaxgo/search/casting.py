"""Casting a network's weights once for a search, and not once a simulation.

An evaluator in bfloat16 is given float32 weights, and casts them. On a GPU, XLA leaves that inside
the search's loop, where it takes two launches a layer. Cast before the loop, they also keep the
layout that the convolutions want.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def cast_once(function: Callable[..., Any], params: Any, *arguments: Any) -> Callable[[], Any]:
    """What gives, inside a loop, parameters with which `function` has the same results."""
    leaves, layout = jax.tree.flatten(params)
    weights = {at: x for at, x in enumerate(leaves) if getattr(x, "dtype", None) == jnp.float32}

    def with_weights(some: dict[int, Any]) -> Any:
        return jax.tree.unflatten(layout, [some.get(at, x) for at, x in enumerate(leaves)])

    if not weights:
        return lambda: params
    traced = jax.make_jaxpr(lambda some: function(with_weights(some), *arguments))(weights).jaxpr
    # For each value, the types that it is cast to; None stands for any other use.
    uses: dict[int, set[Any]] = {id(result): {None} for result in traced.outvars}
    for step in traced.eqns:
        is_cast = step.primitive.name == "convert_element_type"
        for operand in step.invars:
            uses.setdefault(id(operand), set()).add(
                step.params["new_dtype"].name if is_cast else None
            )
    narrow = {
        at: jnp.asarray(weights[at], *kinds)
        for at, name in zip(weights, traced.invars, strict=True)
        if (kinds := uses.get(id(name))) in ({"bfloat16"}, {"float16"})
    }
    # The function sees the types that it would have. XLA drops the cast there and back.
    return lambda: with_weights({at: x.astype(jnp.float32) for at, x in narrow.items()})
