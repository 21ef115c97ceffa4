import pytest
from hypothesis import settings

from cavity.numerics import budget

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    """Budgets then act through their forecasts alone, so that a slow machine changes no result."""
    monkeypatch.setattr(budget, "clock", lambda: 0.0)
