import matplotlib.pyplot as plt
import numpy as np
import pytest
import replicafit as rf
from samples import QUICK, SHORT, wave, wave_data


def test_a_band_draws_the_prediction_and_the_nearby_data():
    f2p, ax = rf.load("f2p"), plt.subplots()[1]
    assert rf.plots.band(f2p, Q2=[3.5, 90], ax=ax) is ax
    x, drawn = ax.lines[0].get_data()
    np.testing.assert_allclose(drawn, f2p.predict(x=x, Q2=3.5).median)
    assert ax.get_xscale() == "log" and "HERA" in ax.get_legend_handles_labels()[1]
    assert "GeV" in rf.plots.band(f2p, x=0.1).get_xlabel()
    with pytest.raises(rf.ArgumentError, match="fix all but one"):
        rf.plots.band(f2p)


def test_every_plot_is_labelled_and_leaves_the_style_alone(fitted, world):
    style, data = dict(plt.rcParams), fitted.data
    genetic = rf.fit(data, 4, method=SHORT)
    closure = rf.closure_test(data, wave, 2, 2, 5, model=QUICK)
    for ax in (
        rf.plots.kinematics(world),
        rf.plots.kinematics(data),
        rf.plots.replica_scatter(data, "values"),
        rf.plots.history(genetic),
        rf.plots.history(genetic, "sigma", epoch="genetic", experiments=["A"]),
        rf.plots.band(fitted, t=(-1, 6)),
        rf.plots.compare({"new": fitted, "old": genetic}),
        rf.plots.pull(fitted, genetic),
        rf.plots.correlation(fitted.predict(t=np.linspace(0, 4, 9))),
        rf.plots.distribution(fitted.predict(t=1)),
        closure.plot(),
        closure.split().plot(),
        rf.future_test(fitted, wave_data(seed=1)).plot(),
        rf.self_correlation(fitted).plot(),
        rf.gaussianity(fitted).plot(),
    ):
        ax.figure.canvas.draw()
        assert ax.get_xlabel() and ax.get_ylabel() and ax.has_data()
    assert dict(plt.rcParams) == style


@pytest.mark.slow
def test_bins_are_horizontal_bars_at_their_averages():
    edges = np.array([0, 0.2, 0.5, 1, 1.4, 2, 3])
    totals, widths = np.diff(edges + edges**2), np.diff(edges)
    data = rf.Dataset({"t": rf.Bins(edges[:-1], edges[1:], total=True)}, totals, 0.05 * totals)
    ax = rf.plots.band(rf.fit(data, 20, model=QUICK))
    bars = np.array(ax.containers[0].lines[2][0].get_segments())
    np.testing.assert_allclose(bars[..., 0], np.c_[edges[:-1], edges[1:]], atol=1e-12)
    np.testing.assert_allclose(bars[:, 0, 1], totals / widths, 1e-6)
    assert ax.lines[0].get_xdata()[[0, -1]].tolist() == [0, 3]
