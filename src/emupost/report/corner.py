"""Corner plots of one analysis or several."""

from pathlib import Path

from getdist import MCSamples, plots

from emupost.files import read_netcdf
from emupost.inference.chains import read_samples
from emupost.report.style import line_styles, save_figure
from emupost.report.text import axis_label
from emupost.study.parameters import Parameter


def _common_truth(fits: list[Path]) -> dict[str, float]:
    """A true value is marked where all the analyses agree on it."""
    truths: list[dict] = [
        fit["truth"].to_series().dropna().to_dict() if "truth" in fit else {} for fit in map(read_netcdf, fits)
    ]
    return {name: value for name, value in truths[0].items() if all(each.get(name) == value for each in truths)}


def draw_corner(
    parameters: list[Parameter], dpi: int, chains: list[Path], fits: list[Path], figure: list[Path]
) -> None:
    """68% and 95% regions, with the truth dashed."""
    names = [each.name for each in parameters]
    posteriors = [
        MCSamples(
            samples=read_samples(chain),
            names=names,
            labels=[axis_label(each) for each in parameters],
            ranges={each.name: each.range for each in parameters},
            label=chain.stem,
        )
        for chain in chains
    ]
    styles = line_styles(len(chains))
    plotter = plots.get_subplot_plotter(subplot_size=2.2 if len(names) > 1 else 4)
    plotter.settings.figure_legend_frame = False
    plotter.triangle_plot(
        posteriors,
        names,
        filled=len(chains) <= 2,
        contour_colors=[colour for _, colour in styles],
        contour_ls=[dashes for dashes, _ in styles],
        contour_lws=1.3,
        markers=_common_truth(fits),
        marker_args={"color": "0.25", "lw": 0.8},
        legend_labels=[chain.stem for chain in chains],
        legend_loc="upper right" if len(names) > 1 else "upper center",
    )
    save_figure(plotter.fig, figure, dpi)
