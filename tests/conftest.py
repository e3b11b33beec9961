import matplotlib
import matplotlib.pyplot as plt
import pytest
import replicafit as rf
from hypothesis import settings
from samples import QUICK, wave_data

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def fitted():
    return rf.fit(wave_data(), 60, model=QUICK)


@pytest.fixture(scope="session")
def world():
    return rf.datasets.proton_f2()
