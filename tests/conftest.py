import matplotlib
import pytest
from hypothesis import settings

from tests.kinds.cheap_draws import no_evidence

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_process_draws():
    """A second process for each of hundreds of reports would only add to the work."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayespsych.plots.painter.has_use", lambda: False)
        yield


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def kept_normal(monkeypatch):
    """For tests that only build models: the default keeps the normal without weighing a shape."""
    monkeypatch.setattr("bayespsych.irt.model.shape.evidence", no_evidence)
