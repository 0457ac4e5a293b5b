import math
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if "ray_cluster" in item.name and sys.version_info >= (3, 15):
        pytest.skip("Ray needs Python 3.14")


@pytest.fixture(autouse=True)
def near_dealer(monkeypatch):
    """On a busy machine a dealer could seem far, and a tap would then hear a rehearsal."""
    if supply := sys.modules.get("mpc.dealer.supply"):
        monkeypatch.setattr(supply, "_FAR_SECONDS", math.inf)
