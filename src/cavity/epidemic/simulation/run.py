"""The entry point: an epidemic under a testing policy."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from cavity.epidemic.simulation.checkpoints import Checkpoint
from cavity.epidemic.simulation.control import Control
from cavity.epidemic.simulation.courses import COMPARTMENTS, assumed_disease
from cavity.epidemic.simulation.parameters import Parameters
from cavity.epidemic.simulation.rankers import RANKERS, Briefing, RandomRanker, Ranker, Resumable
from cavity.epidemic.simulation.scenario import Scenario, Simulation
from cavity.epidemic.simulation.world import World
from cavity.errors import InputError
from cavity.formats.files import PathLike
from cavity.model.checks import one_of
from cavity.numerics.arrays import Ints
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import Listener, report, reporting_to

# The thesis's allowance for the contacts that an app misses (7.7.3).
_UNSEEN_INFECTION = 1e-4
_BYTES_FOR_A_PERSON, _BYTES_FOR_A_DAILY_CONTACT = 300, {"none": 40, "bp": 900}


def simulate(
    scenario: Scenario,
    ranker: str | Callable[[Briefing], Ranker] = "bp",
    parameters: Parameters | None = None,
    *,
    checkpoint: PathLike | None = None,
    progress: Listener | None = None,
) -> Simulation:
    """Each day: people meet, the ranker's choices are tested, symptoms are reported, and cases are quarantined.

    Args:
        ranker: "none" for no testing or quarantine at all; "random", "tracing", "mf" or "bp"; or a class of your own.
        checkpoint: A file that is saved as the run goes. If it exists, the run resumes from it, to the same result.

    >>> simulate(Scenario(population=500, days=3, initial=5), "none").cumulative[0].item()
    5
    """
    if not (isinstance(scenario, Scenario) and isinstance(parameters, Parameters | None)):
        raise InputError("Give a cavity.epidemic.Scenario, and Parameters from Parameters.read.")
    parameters = parameters or Parameters.read()
    make = ranker if callable(ranker) else RANKERS.get(ranker := one_of(ranker, ("none", *RANKERS), "ranker"))
    name = ranker if isinstance(ranker, str) else getattr(ranker, "__name__", "custom")
    _require_room(scenario, name, parameters)
    with reporting_to(progress):
        report("Building the population")
        world = World(scenario.population, scenario.initial, parameters, scenario.seed)
        policy = make(_briefing(world, scenario, parameters)) if make else None
        # A run may be resumed for more days.
        run = {"ranker": name, **asdict(replace(scenario, days=1)), **parameters.as_plain()}
        tests, confirmed, quarantined = _run(world, scenario, policy, Checkpoint(checkpoint, run, policy)).T
    counts = world.courses.counts(world.infection_days, scenario.days)
    infected, compartments = counts[1:6].sum(axis=0), dict(zip(COMPARTMENTS, counts, strict=True))
    return Simulation(
        scenario, name, infected, scenario.population - counts[0], tests, confirmed, quarantined, compartments
    )


def _require_room(scenario: Scenario, ranker: str, parameters: Parameters) -> None:
    contacts = 2 + parameters.work_contacts[1] + parameters.random_contacts[1]
    each = _BYTES_FOR_A_PERSON + _BYTES_FOR_A_DAILY_CONTACT.get(ranker, 200) * contacts
    require_memory(scenario.population * each, "The simulation", "Use fewer people.")


def _briefing(world: World, scenario: Scenario, parameters: Parameters) -> Briefing:
    disease = assumed_disease(parameters, world.population, scenario.reporting)
    outside = max(disease.outside_probability, _UNSEEN_INFECTION * (scenario.adoption < 1))
    disease = replace(disease, outside_probability=outside, false_negative=scenario.false_negative, false_positive=0)
    return Briefing(scenario.population, disease)


def _run(world: World, scenario: Scenario, ranker: Ranker | None, checkpoint: Checkpoint) -> Ints:
    control, actions, done = Control(world, scenario), np.zeros((scenario.days, 3), np.int64), len(checkpoint.choices)
    for day in range(scenario.days):
        report("Simulating", day / scenario.days)
        contacts = world.step(day)
        if ranker is None:
            continue
        if not (isinstance(ranker, RandomRanker) or (day < done and isinstance(ranker, Resumable))):
            ranker.observe(control.seen(day, *contacts))
        if day >= done:
            is_testing = day >= scenario.start and scenario.tests
            chosen = control.choose(day, ranker.scores()) if is_testing else np.zeros(0, np.int64)
            checkpoint.add(chosen, day == scenario.days - 1)
        actions[day] = control.act(day, checkpoint.choices[day])
    return actions
