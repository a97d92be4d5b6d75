"""The Pfaffian and the inverse of a Kasteleyn matrix, by elimination with full pivoting.

LU would lose the skew symmetry, and with it every digit on frustrated graphs. The matrix is
stored dense, but each step visits only the rows that its two pivot rows touch.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

Matrix = Float[Array, "darts darts"]
Row = Float[Array, " darts"]


def kasteleyn(follows: Int[Array, " darts"], weights: Float[Array, " edges"]) -> Matrix:
    """The matrix whose perfect matchings are the labellings, scaled so that no entry exceeds 1.

    The scaling divides the Pfaffian by exp(the sum of the positive weights).
    """
    darts = jnp.arange(len(follows), dtype=jnp.int32)
    scale = jnp.repeat(jnp.exp(-jnp.maximum(weights, 0) / 2), 2)
    rows = jnp.concatenate([darts[::2], darts])
    cols = jnp.concatenate([darts[1::2], follows])
    entries = jnp.concatenate([jnp.exp(jnp.minimum(weights, 0)), scale * scale[follows]])
    blank = jnp.zeros((len(darts), len(darts)), weights.dtype)
    return blank.at[rows, cols].set(entries).at[cols, rows].set(-entries)


def pfaffian_and_inverse(matrix: Matrix) -> tuple[Float[Array, ""], Matrix]:
    """log |Pf| and the inverse of a skew matrix."""
    factors, pairs, pivots = _eliminate(matrix)
    return jnp.log(jnp.abs(pivots)).sum(), _invert(factors, pairs, pivots)


def passes_check(matrix: Matrix, inverse: Matrix) -> Bool[Array, ""]:
    """Whether -matrix * inverse holds, as it should, each dart's chances of each partner."""
    chances = -matrix * inverse
    return (chances >= -1e-8).all() & (jnp.abs(chances.sum(1) - 1) <= 1e-8).all()


def _eliminate(matrix: Matrix) -> tuple[Array, Array, Array]:
    """For each step: its pivot rows divided by the pivot, their two numbers, and the pivot."""
    index = jnp.arange(len(matrix), dtype=jnp.int32)

    def step(carry: tuple[Matrix, Row], _: None) -> tuple[tuple[Matrix, Row], tuple[Array, ...]]:
        matrix, largest = carry  # each row's largest magnitude; -1 once it is retired
        i = _argmax(largest)
        j = _argmax(jnp.where(largest >= 0, jnp.abs(matrix[i]), -1))
        pivot = matrix[i, j]
        remains = (largest >= 0) & (index != i) & (index != j)
        factors = jnp.where(remains[None], jnp.stack([matrix[i], matrix[j]]) / pivot, 0)
        u, v = factors
        touched, count = _support(factors)

        def update(k: Array, carry: tuple[Matrix, Row]) -> tuple[Matrix, Row]:
            matrix, largest = carry
            r = touched[k]
            # Entries (r, s) and (s, r) get the very same arithmetic, even when it is fused.
            upper = index > r
            change = jnp.where(upper, v[r], v) * jnp.where(upper, u, u[r])
            change -= jnp.where(upper, u[r], u) * jnp.where(upper, v, v[r])
            row = matrix[r] + jnp.where(upper, pivot, -pivot) * change
            row = jnp.where(remains & (index != r), row, 0)
            return _put(matrix, row, r), _put(largest, jnp.abs(row).max(), r)

        carry = lax.fori_loop(
            jnp.int32(0), count, update, (matrix, jnp.where(remains, largest, -1))
        )
        return carry, (factors, jnp.stack([i, j]), pivot)

    start = (matrix, jnp.abs(matrix).max(1))
    factors, pairs, pivots = lax.scan(step, start, length=len(matrix) // 2)[1]
    return factors, pairs, pivots


def _invert(factors: Array, pairs: Array, pivots: Array) -> Matrix:
    """Undo the steps, last first. Each fills in the inverse's two rows and columns."""

    def step(inverse: Matrix, record: tuple[Array, ...]) -> tuple[Matrix, None]:
        factors, (i, j), pivot = record
        touched, count = _support(factors)

        def gather(k: Array, sums: Array) -> Array:
            return sums + factors[:, touched[k], None] * inverse[touched[k]][None]

        by_u, by_v = lax.fori_loop(jnp.int32(0), count, gather, jnp.zeros_like(factors))
        corner = -1 / pivot - (by_v * factors[0]).sum()
        for dart, row in ((i, _put(by_v, corner, j)), (j, _put(-by_u, -corner, i))):
            inverse = _put(_put(inverse, row, dart), -row, dart, axis=1)
        return inverse, None

    blank = jnp.zeros_like(factors, shape=(factors.shape[-1],) * 2)
    return lax.scan(step, blank, (factors, pairs, pivots), reverse=True)[0]


def _support(factors: Array) -> tuple[Array, Array]:
    """The columns where either row is not zero, padded; and their number."""
    used = (factors[0] != 0) | (factors[1] != 0)
    index = jnp.arange(len(used), dtype=jnp.int32)

    def find(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        found, count, column = carry
        return _put(found, column, count), count + 1, after(column)

    def after(column: Array) -> Array:
        return jnp.where(used & (index > column), index, len(used)).min()

    start = (index, jnp.int32(0), after(jnp.int32(-1)))
    return lax.while_loop(lambda carry: carry[2] < len(used), find, start)[:2]


def _argmax(values: Row) -> Array:
    # Two plain reductions vectorise; `jnp.argmax` does not.
    index = jnp.arange(len(values), dtype=jnp.int32)
    return jnp.where(values == values.max(), index, len(values) - 1).min()


def _put(array: Array, value: Array, index: Array, axis: int = 0) -> Array:
    return lax.dynamic_update_index_in_dim(array, value, index, axis)
