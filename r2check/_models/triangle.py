"""The small problem that is left once the rows are reduced: min ‖T·coef − target‖, restricted."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr, qr_multiply
from scipy.linalg.lapack import dtrtri, dtrtrs

from r2check._inputs.arrays import Array
from r2check._models.pivoting import binding_guess
from r2check._models.restrictions import Restrictions

# Relative size below which an equation repeats the others, or is met, or a bound does not bind.
_NEGLIGIBLE = 1e-11
_STEPS_PER_BOUND, _FEW_BOUNDS = 50, 8
# A coefficient is not identified if an aliased column needs this much of its own.
_ALIASED = 1e-7


@dataclass(frozen=True)
class Slopes:
    """`directions` spans the free moves of `coef`, scaled so that T·directions is orthonormal."""

    coef: Array
    directions: Array
    aliases: "Aliases"
    active: tuple[int, ...] = ()


@dataclass(frozen=True)
class Moves:
    """Each move raises one `free` coefficient by 1, and those `solved` for by a column of
    `follow`."""

    free: Array
    solved: Array
    follow: Array

    @staticmethod
    def of(free: Array) -> "Moves":
        return Moves(free, free[:0], np.empty((0, len(free))))

    def through(self, matrix: Array) -> Array:
        """What each move does to matrix·coef."""
        own = matrix[..., self.free]
        return np.asarray(own + matrix[..., self.solved] @ self.follow if self.solved.size else own)

    def combined(self, chosen: Array, amounts: Array, size: int) -> Array:
        """The change of all `size` coefficients under these amounts of the chosen moves."""
        change = np.zeros((size, *amounts.shape[1:]))
        change[self.free[chosen]], change[self.solved] = amounts, self.follow[:, chosen] @ amounts
        return change


@dataclass(frozen=True)
class Aliases:
    """The moves that change no fitted value: each `spare` one, less some of those `made`.

    How much is `inverse` times its column of `overlaps`. The moves are in units of `sizes`, and
    change the coefficients in units of `units`.
    """

    moves: Moves
    made: Array
    spare: Array
    inverse: Array
    overlaps: Array
    sizes: Array
    units: Array

    def affect(self, origin: Array) -> Array:
        """Whether they change origin·coef, and then each coefficient."""
        moves, offsets = self.moves, self.inverse @ self.overlaps
        offsets *= abs(offsets) > _ALIASED

        def is_moved(effects: Array) -> Array:
            own, others = (
                effects[..., part] / self.sizes[part] for part in (self.spare, self.made)
            )
            return np.asarray(
                (
                    abs(own - others @ offsets) > _ALIASED * (abs(own) + abs(others) @ abs(offsets))
                ).any(axis=-1)
            )

        found = np.zeros(len(origin), bool)
        found[moves.free[self.spare]], found[moves.free[self.made]] = True, offsets.any(axis=1)
        found[moves.solved] = is_moved(moves.follow)
        return np.append(is_moved(moves.through(origin / self.units)), found)


@dataclass(frozen=True)
class Triangle:
    """`noise` is the rounding error of each column, which decides the rank whatever the units."""

    T: Array
    target: Array
    noise: Array

    def solve(self, restrictions: Restrictions | None) -> Slopes:
        columns = len(self.noise)
        if restrictions is None:
            return self._best_along(np.zeros(columns), Moves.of(np.arange(columns)))
        # In units where all columns count alike, one tolerance serves every coefficient.
        units = np.ldexp(1.0, np.frexp(self.noise / self.noise.max(initial=0.0))[1])
        scaled = Triangle(self.T / units, self.target, self.noise / units)
        found = scaled._active_set(restrictions.scaled(units))
        aliases = replace(found.aliases, units=units)
        return Slopes(found.coef / units, found.directions / units[:, None], aliases, found.active)

    def _best_along(self, start: Array, moves: Moves) -> Slopes:
        """The best start + moves·u. A move that the others already span is not made."""
        sizes = self.noise[moves.free] + self.noise[moves.solved] @ abs(moves.follow)
        upper, order, rank = np.empty((0, len(sizes))), np.arange(len(sizes)), 0
        if sizes.size and self.T.size:
            effects, left = moves.through(self.T), self.target - self.T @ start
            effects /= sizes
            product, upper, order = qr_multiply(effects, left, pivoting=True, overwrite_a=True)
            rank = int(np.count_nonzero(abs(upper.diagonal()) > 1))
        made, inverse = order[:rank], np.empty((0, 0))
        if rank:
            inverse, amounts = (
                dtrtri(upper[:rank, :rank])[0],
                dtrtrs(upper[:rank, :rank], product[:rank])[0],
            )
            start = start + moves.combined(made, amounts / sizes[made], len(start))
        directions = moves.combined(made, inverse / sizes[made, None], len(start))
        spare = order[rank:], inverse, upper[:rank, rank:]
        return Slopes(start, directions, Aliases(moves, made, *spare, sizes, np.ones(len(start))))

    def _start(self, limits: Restrictions) -> tuple[Array, Array]:
        """A feasible point, and the coefficients that are held there."""
        if np.count_nonzero(np.isfinite(limits.low) | np.isfinite(limits.high)) > _FEW_BOUNDS:
            coef, held = binding_guess(self.T, self.target, limits)
            coef = _general_solution(limits, coef, held)[0]
            if ((limits.low <= coef) & (coef <= limits.high)).all() and _meets_equations(
                limits, coef
            ):
                return coef, held
        return _feasible_point(limits), limits.low == limits.high

    def _active_set(self, limits: Restrictions) -> Slopes:
        """Walk towards the optimum, holding each bound met on the way until it stops helping."""
        fixed = limits.low == limits.high
        coef, held = self._start(limits)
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
            (active,) = (held & ~fixed).nonzero()
            inward = np.where(coef == limits.high, -1, 1) * (held & ~fixed)
            multipliers = inward * (self._multipliers(limits, coef, held) if active.size else 0)
            if not (multipliers > 0).any():
                return replace(best, coef=coef, active=tuple(active.tolist()))
            held[multipliers.argmax()] = False
        raise RuntimeError("The search for the binding bounds did not settle.")

    def _multipliers(self, limits: Restrictions, coef: Array, held: Array) -> Array:
        """How strongly the fit would raise each held coefficient: its Lagrange multiplier."""
        multipliers = self.T.T @ (self.target - self.T @ coef)
        rounding = self.noise * np.linalg.norm(abs(self.target) + abs(self.T) @ abs(coef)) / 8
        if limits.q.size and not held.all():
            R = _unit_rows(limits.R, limits.q)[0]
            absorbed = R.T @ np.linalg.pinv(R[:, ~held].T)
            multipliers = multipliers - absorbed @ multipliers[~held]
            rounding = rounding + abs(absorbed) @ rounding[~held]
        return np.where(abs(multipliers) > rounding, multipliers, 0.0)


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


def _general_solution(limits: Restrictions, coef: Array, held: Array) -> tuple[Array, Moves]:
    """Every coefficient vector that keeps the held values and meets R·coef = q: start + moves·u."""
    free = np.flatnonzero(~held)
    moves = Moves.of(free)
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
    start = coef.copy()
    start[solved] = 0
    inverse = np.linalg.inv(R[:, solved])
    start[solved] = inverse @ (q - R @ start)
    follow = -inverse @ R[:, kept]
    is_real = abs(follow) > 1e-14 * abs(inverse) @ abs(R[:, kept])
    return start, Moves(kept, solved, follow * is_real)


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
    if not limits.q.size:
        return True
    rows, columns = _balanced(limits.R)
    size = abs(limits.R) @ abs(coef) + abs(limits.q)
    rounding = 1e-14 * rows * abs(coef * columns)[limits.R.any(axis=0)].max(initial=0.0)
    return bool((abs(limits.R @ coef - limits.q) <= _NEGLIGIBLE * size + rounding).all())
