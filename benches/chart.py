"""The README's chart."""

import matplotlib

matplotlib.use("agg")
import matplotlib.pyplot as plt


def draw(figures_by_text, title, path):
    """One panel of bars for each text, fastest first."""
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "corebpe", "font.size": 9}
    count = len(figures_by_text)
    figure, panels = plt.subplots(1, count, figsize=(2.6 * count, 2.6), squeeze=False)
    for panel, (text, figures) in zip(panels[0], figures_by_text.items(), strict=True):
        names = sorted(figures, key=figures.get)
        colours = ["#d9531e" if name == "corebpe" else "#9aa5b1" for name in names]
        bars = panel.barh(names, [figures[name] for name in names], color=colours)
        panel.bar_label(bars, fmt="%.0f", padding=2)
        panel.set(title=text, xticks=[], xlim=(0, 1.2 * max(figures.values())))
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
    figure.suptitle(title)
    figure.tight_layout()
    figure.savefig(path, metadata={"Date": None} if str(path).endswith(".svg") else None)
