"""The small problem that is left once the rows are reduced: min ‖T·coef − target‖, restricted."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, solve_triangular

from r2check._inputs.arrays import Array
from r2check._models.restrictions import Restrictions

# Relative size below which an equation repeats the others, or is met, or a bound does not bind.
_NEGLIGIBLE = 1e-11
_STEPS_PER_BOUND = 50


@dataclass(frozen=True)
class Slopes:
    """`directions` spans the free moves of `coef`, scaled so that T·directions is orthonormal."""

    coef: Array
    directions: Array
    active: tuple[int, ...] = ()


@dataclass(frozen=True)
class Triangle:
    """`noise` is the rounding error of each column, which decides the rank whatever the units."""

    T: Array
    target: Array
    noise: Array

    def solve(self, restrictions: Restrictions | None) -> Slopes:
        columns = len(self.noise)
        if restrictions is None:
            return self._best_along(np.zeros(columns), np.eye(columns))
        # In units where all columns count alike, one tolerance serves every coefficient.
        units = np.ldexp(1.0, np.frexp(self.noise / self.noise.max(initial=0.0))[1])
        scaled = Triangle(self.T / units, self.target, self.noise / units)
        found = scaled._active_set(restrictions.scaled(units))
        return Slopes(found.coef / units, found.directions / units[:, None], found.active)

    def _best_along(self, start: Array, moves: Array) -> Slopes:
        """The best start + moves·u. A move that the others already span is not made."""
        if not moves.size or not self.T.size:
            return Slopes(start, moves[:, :0])
        moves = moves / (self.noise @ abs(moves))
        Q, upper, order = qr(self.T @ moves, mode="economic", pivoting=True, check_finite=False)
        rank = int(np.count_nonzero(abs(upper.diagonal()) > 1))
        if not rank:
            return Slopes(start, moves[:, :0])
        upper, moves = upper[:rank, :rank], moves[:, order[:rank]]
        step = solve_triangular(upper, Q[:, :rank].T @ (self.target - self.T @ start))
        return Slopes(start + moves @ step, solve_triangular(upper, moves.T, trans="T").T)

    def _active_set(self, limits: Restrictions) -> Slopes:
        """Walk towards the optimum, holding each bound met on the way until it stops helping."""
        fixed = limits.low == limits.high
        held, coef = fixed.copy(), _feasible_point(limits)
        for _ in range(_STEPS_PER_BOUND * (len(coef) + 1)):
            best = self._best_along(*_general_solution(limits, coef, held))
            step = best.coef - coef
            wall = np.where(step > 0, limits.high, limits.low)
            beyond = np.where(step > 0, best.coef - wall, wall - best.coef)
            blocked = np.flatnonzero((beyond > 0) & best.directions.any(axis=1))
            if blocked.size:
                room = np.maximum((wall - coef)[blocked] / step[blocked], 0.0)
                first = blocked[room.argmin()]
                coef = np.clip(coef + room.min() * step, limits.low, limits.high)
                coef[first], held[first] = wall[first], True
                continue
            coef = np.clip(best.coef, limits.low, limits.high)
            pull = self._pull(limits, coef, held) * np.where(coef == limits.high, -1, 1)
            pull[fixed | ~held] = 0
            if not (pull > 0).any():
                return Slopes(coef, best.directions, tuple(np.flatnonzero(held & ~fixed).tolist()))
            held[pull.argmax()] = False
        raise RuntimeError("The search for the binding bounds did not settle.")

    def _pull(self, limits: Restrictions, coef: Array, held: Array) -> Array:
        """How strongly the fit would raise each held coefficient: its Lagrange multiplier."""
        pull = self.T.T @ (self.target - self.T @ coef)
        rounding = self.noise * np.linalg.norm(abs(self.target) + abs(self.T) @ abs(coef)) / 8
        if limits.q.size and not held.all():
            R = _unit_rows(limits.R, limits.q)[0]
            absorbed = R.T @ np.linalg.pinv(R[:, ~held].T)
            pull = pull - absorbed @ pull[~held]
            rounding = rounding + abs(absorbed) @ rounding[~held]
        return np.where(abs(pull) > rounding, pull, 0.0)


def _unit_rows(R: Array, q: Array) -> tuple[Array, Array]:
    size = abs(R).max(axis=1, initial=0.0)
    size[size == 0] = 1
    return R / size[:, None], q / size


def _balanced(R: Array) -> tuple[Array, Array]:
    """Row and column divisors that bring the entries near 1, so that units cannot hide a rank."""
    present = R != 0
    logs = np.log2(abs(R), out=np.zeros(R.shape), where=present)
    rows, columns = np.zeros(R.shape[0]), np.zeros(R.shape[1])
    for _ in range(8):
        columns = ((logs - rows[:, None]) * present).sum(0) / np.maximum(present.sum(0), 1)
        rows = ((logs - columns) * present).sum(1) / np.maximum(present.sum(1), 1)
    return 2.0 ** rows.round(), 2.0 ** columns.round()


def _general_solution(limits: Restrictions, coef: Array, held: Array) -> tuple[Array, Array]:
    """Every coefficient vector that keeps the held values and meets R·coef = q: start + moves·u."""
    free = np.flatnonzero(~held)
    moves = np.eye(len(coef))[:, free]
    if not limits.q.size or not free.size:
        return coef, moves
    rows, columns = _balanced(limits.R[:, free])
    R = limits.R / rows[:, None]
    rank = int(np.linalg.matrix_rank(R[:, free] / columns, rtol=_NEGLIGIBLE))
    if not rank:
        return coef, moves
    # Solve independent equations for the coefficients on which they bear hardest.
    equations = qr((R[:, free] / columns).T, mode="r", pivoting=True)[1][:rank]
    R, q = _unit_rows(R[equations], (limits.q / rows)[equations])
    order = free[qr(R[:, free], mode="r", pivoting=True)[1]]
    solved, kept = order[:rank], order[rank:]
    start, moves = coef.copy(), np.eye(len(coef))[:, kept]
    start[solved] = 0
    inverse = np.linalg.inv(R[:, solved])
    start[solved] = inverse @ (q - R @ start)
    follow = -inverse @ R[:, kept]
    moves[solved] = np.where(abs(follow) > 1e-14 * abs(inverse) @ abs(R[:, kept]), follow, 0.0)
    return start, moves


def _feasible_point(limits: Restrictions) -> Array:
    inside = np.clip(0.0, limits.low, limits.high)
    coef = _general_solution(limits, inside, limits.low == limits.high)[0]
    if not _meets_equations(limits, coef):
        raise ValueError(
            "The constraints are contradictory: no coefficients satisfy every row of R·coef = q "
            "and every fixed slope. Drop or correct one of them."
        )
    if ((limits.low <= coef) & (coef <= limits.high)).all():
        return coef
    from scipy.optimize import lsq_linear

    # Least squares on the equations alone finds a point within the bounds, if there is one.
    free = limits.low < limits.high
    rows, columns = _balanced(limits.R[:, free])
    R, q = limits.R / rows[:, None], limits.q / rows
    left = q - R @ inside
    size = abs(left).max() or 1.0
    box = [(side - inside)[free] * columns / size for side in (limits.low, limits.high)]
    found = lsq_linear(R[:, free] / columns, left / size, box, method="bvls", tol=1e-15)
    inside[free] += found.x * size / columns
    coef = np.clip(inside, limits.low, limits.high)
    if not _meets_equations(limits, coef):
        raise ValueError(
            "The constraints are infeasible: no coefficients within the bounds satisfy "
            "R·coef = q. Widen the bounds or change q."
        )
    return np.asarray(coef)


def _meets_equations(limits: Restrictions, coef: Array) -> bool:
    rows, columns = _balanced(limits.R)
    size = abs(limits.R) @ abs(coef) + abs(limits.q)
    rounding = 1e-14 * rows * abs(coef * columns)[limits.R.any(axis=0)].max(initial=0.0)
    return bool((abs(limits.R @ coef - limits.q) <= _NEGLIGIBLE * size + rounding).all())
