"""The pictures of a fit as a matplotlib figure."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from r2check._records import Picture
from r2check._report import panels
from r2check._report.charts import printable


class _NotebookFigure(Figure):
    """Shows itself in a notebook even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        from io import BytesIO

        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def figure(pictures: dict[str, Picture]) -> Figure:
    whole = _NotebookFigure(figsize=(10, 4.8 * len(pictures)), layout="constrained")
    parts = whole.subfigures(len(pictures), 1, squeeze=False)[:, 0]
    for part, (title, picture) in zip(parts, pictures.items(), strict=True):
        _draw(part, title, picture)
    return whole


def _draw(part: SubFigure, title: str, picture: Picture) -> None:
    part.suptitle(printable(title), parse_math=False)
    grid = part.add_gridspec(2, 2, height_ratios=[12, 1])
    for column, panel in enumerate(panels.panels(picture)):
        _scatter(part.add_subplot(grid[0, column]), panel)
    heading, shares = panels.shares(picture)
    if not shares:
        return
    bar, left = part.add_subplot(grid[1, :]), 0.0
    for name, size, colour in shares:
        bar.barh(0, size, left=left, color=colour, label=f"{name} {size:.1%}")
        left += size
    bar.set(xlim=(0, 1), xticks=[], yticks=[], frame_on=False)
    bar.set_title(heading, fontsize="medium", loc="left")
    bar.legend(ncols=3, loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False)


def _scatter(axes: Axes, panel: panels.Panel) -> None:
    axes.scatter(panel.x, panel.y, s=12, alpha=0.55, color=panels.POINT, linewidths=0)
    axes.plot(*panel.line, color=panels.LINE, linewidth=1, linestyle="--")
    if panel.missed:
        axes.plot(*panel.missed, color=panels.MISSED, linewidth=2, label=panel.curve_label)
        axes.legend(frameon=False)
    for name, level in panel.marks.items():
        axes.axhline(level, color=panels.MISSED, linewidth=1)
        axes.annotate(
            name,
            (1, level),
            xycoords=("axes fraction", "data"),
            ha="right",
            va="bottom",
            color=panels.MISSED,
        )
    if panel.ticks:
        labels = list(map(printable, panel.ticks.values()))
        axes.set_xticks(
            list(panel.ticks), labels, parse_math=False, rotation=30 * (len(labels) > 5)
        )
    axes.set_title(panel.title, fontsize="medium", loc="left")
    axes.set_xlabel(printable(panel.x_label), parse_math=False)
    axes.set_ylabel(panel.y_label)
    axes.spines[["top", "right"]].set_visible(False)
