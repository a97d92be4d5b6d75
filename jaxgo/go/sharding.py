"""Batches of games that a user has spread over a mesh of devices."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec, reshard

Function = TypeVar("Function", bound=Callable[..., Any])
Tree = TypeVar("Tree")

_BATCHES = ("states", "tree")  # the arguments that hold a batch of games
_under_vmap = jax.make_user_context(False)  # which may hold the axis that `shard_map` would take


def on_each_device(batched: Callable[..., Any], *args: Any) -> Any:
    """`batched(*args)`. Games are independent, so each device works on its share alone."""
    split = _split_of(args)
    if split is None or _under_vmap.value:
        return batched(*varying(args))
    if split.mesh.explicit_axes:
        args = reshard(args, split)
    specs: Any = {"in_specs": split.spec, "out_specs": split.spec, "check_vma": False}
    return jax.shard_map(batched, mesh=split.mesh, **specs)(*args)


def is_spread(tree: Any) -> bool:
    """Whether XLA, and no `shard_map`, would have to divide work on these arrays among devices."""
    meshes = (jax.typeof(x).sharding.mesh for x in jax.tree.leaves(tree))
    return any(mesh.size > 1 and not mesh.are_all_axes_manual for mesh in meshes)


def mesh_of(tree: Any) -> AbstractMesh:
    """The mesh that is set, or else that of these arrays. It may be empty."""
    arrays = (x for x in jax.tree.leaves(tree) if isinstance(x, jax.Array))
    meshes = (jax.typeof(x).sharding.mesh for x in arrays)
    now = jax.sharding.get_abstract_mesh()
    return next((mesh for mesh in meshes if not mesh.empty), now) if now.empty else now


def on_any_mesh(function: Function, time_major: Collection[str] = ()) -> Function:
    """Spare a function of a batch JAX's checks of how its arrays are spread.

    Under `shard_map`, its arrays all vary by device if one does. On Explicit axes, XLA shards
    it, and its results are split as its games were. Fields that are `time_major` have those second.
    """
    parameters = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        leaves, layout = jax.tree.flatten((args, options))
        if (mesh := mesh_of(leaves)).empty:
            return function(*args, **options)
        arrays = [x if isinstance(x, jax.Array | np.ndarray) else None for x in leaves]

        def with_arrays(arrays: list[Any]) -> Any:
            spread = [
                x if _is_counter(x) else y for x, y in zip(arrays, varying(arrays), strict=True)
            ]
            pairs = zip(leaves, spread, strict=True)
            args, options = jax.tree.unflatten(layout, (x if y is None else y for x, y in pairs))
            return function(*args, **options)

        # Only where it must: on Auto axes, a user's function cannot use arrays that it closes over.
        is_mapped = any(hasattr(x, "batch_dim") for x in arrays)
        is_split = any(any(jax.typeof(x).sharding.spec) for x in jax.tree.leaves(arrays))
        if not (mesh.explicit_axes and (is_mapped or is_split)):
            return with_arrays(arrays)
        auto = mesh.update_axis_types(dict.fromkeys(mesh.explicit_axes, AxisType.Auto))
        with jax.sharding.use_abstract_mesh(auto), _under_vmap(is_mapped):
            results = with_arrays(reshard(arrays, NamedSharding(auto, PartitionSpec())))
        given = dict(zip(parameters, args, strict=False)) | options
        games = jax.tree.leaves([given.get(name) for name in _BATCHES])
        split = _split_of([x for x in games if isinstance(x, jax.Array) and x.ndim])

        def placed(path: Any, result: Any) -> Any:
            axis = int(any(getattr(step, "name", "") in time_major for step in path[:1]))
            spec = (*[None] * axis, *split.spec) if split and result.ndim > axis else ()
            return reshard(result, NamedSharding(mesh, PartitionSpec(*spec)))

        return jax.tree.map_with_path(placed, results)

    return cast(Function, call)


def _is_counter(array: Any) -> bool:
    """One whole number, which may have to come out of a `shard_map` as it went in."""
    return array is not None and not array.ndim and jnp.issubdtype(array.dtype, jnp.integer)


def varying(tree: Tree) -> Tree:
    """The same arrays, all varying by device if one does, as `shard_map` asks of a loop's carry."""
    kinds = [jax.typeof(x).manual_axis_type.varying for x in jax.tree.leaves(tree)]
    axes = frozenset().union(*kinds)

    def cast_one(x: Any) -> Any:
        missing = tuple(axes - jax.typeof(x).manual_axis_type.varying)
        return lax.pcast(x, missing, to="varying") if missing else x

    return jax.tree.map(cast_one, tree)


def _split_of(batch: Any) -> NamedSharding | None:
    """How arrays that lead with a batch axis are split along it, if they are."""
    for kind in map(jax.typeof, jax.tree.leaves(batch)):
        mesh = kind.sharding.mesh
        # An Explicit mesh checks how arrays are split even where it has one device.
        if mesh.manual_axes or (mesh.size <= 1 and not mesh.explicit_axes):
            continue
        # An Auto mesh does not tell what is split, but with one axis it will be the batch.
        if mesh.are_all_axes_auto and len(mesh.shape) == 1 and kind.shape[0] % mesh.size == 0:
            return NamedSharding(mesh, PartitionSpec(mesh.axis_names))
        if axes := kind.sharding.spec[0]:
            return NamedSharding(mesh, PartitionSpec(axes))
    return None
