"""Corner plots of one analysis or several."""

from pathlib import Path

from getdist import MCSamples, plots

from emupost.inference.chains import read_samples
from emupost.report.style import line_styles, save_figure
from emupost.report.text import axis_label
from emupost.study.parameters import Parameter


def draw_corner(
    parameters: list[Parameter], truth: dict[str, float], dpi: int, chains: list[Path], figure: list[Path]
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
        markers=truth,
        marker_args={"color": "0.25", "lw": 0.8},
        legend_labels=[chain.stem for chain in chains],
        legend_loc="upper right" if len(names) > 1 else "upper center",
    )
    save_figure(plotter.fig, figure, dpi)
