import numpy as np
import pytest

from cavity.numerics.fixed_point import Iteration, StepRejected, find_fixed_point


def linear(slopes):
    def step(state):
        image = slopes * state + 1
        return image, np.abs(image - state).max()

    return step


def solve(step, start, **options):
    return find_fixed_point(step, start, Iteration("test", 1e-10, 5000, patience=100, **options))


def test_acceleration_solves_what_plain_iteration_cannot():
    slopes = np.array([1.5, -2.0, 0.99])
    assert not solve(linear(slopes), np.zeros(3)).converged
    outcome = solve(linear(slopes), np.zeros(3), depth=5)
    assert outcome.converged
    assert outcome.iterations < 20
    np.testing.assert_allclose(outcome.state, 1 / (1 - slopes))


def test_damping_ends_an_oscillation():
    assert solve(linear(-1.5), np.zeros(1), damping=0.5).state == pytest.approx(0.4)


def test_a_rejected_step_is_halved():
    def newton_for_log(state):
        if state[0] <= 0:
            raise StepRejected
        return state - state * np.log(state), abs(np.log(state[0]))

    assert solve(newton_for_log, np.array([5.0])).state == pytest.approx(1)


def test_a_step_may_work_in_place():
    start = np.ones(3)

    def halve(state):
        state /= 2
        return state, state.max()

    assert solve(halve, start).state is start
