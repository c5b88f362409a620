"""What makes a plot or a report readable. Each function yields a sentence for each fault."""

import html
import re
from collections import Counter, defaultdict

import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex

from bayespsych.plots.style import GUIDE

MOST_FINDINGS = 8
# Such as loading_z, a[q1], fit.check and check(). No name in the table's data looks like these.
CODE_NAME = re.compile(r"\b[A-Za-z]\w*_\w+|\b[a-z]\w*\[[^]]*]|\bfit\.\w+|\w+\(\)|`")
JARGON = re.compile(r"\b(theta|posterior|kappa|elpd|EAP|DIF|logits?)\b|\b[dVc] = ")


def colour_faults(figure):
    """Curves, points and bars of one panel that only their colours tell apart."""
    for ax in figure.axes:
        colours = defaultdict(set)
        for look, colour in _looks(ax):
            colours[look].add(to_hex(colour))
        for look, used in colours.items():
            if len(used) > 1:
                yield f"has {look[0]} that differ only in colour: {sorted(used)}"


def _looks(ax):
    for line in ax.lines:
        is_guide = line.get_transform() != ax.transData or to_hex(line.get_color()) == GUIDE
        if len(line.get_xdata()) and not (is_guide and line.get_label().startswith("_")):
            # `get_linestyle` says "--" of any dashes.
            dashes = line.get_linestyle() != "None" and str(line._unscaled_dash_pattern)
            yield (
                ("curves" if dashes else "points", dashes, line.get_marker(), line.get_fillstyle()),
                line.get_color(),
            )
    for points in ax.findobj(PathCollection):
        shape = points.get_paths()[0].vertices.tobytes()
        yield from ((("points", shape), colour) for colour in points.get_facecolors())
    for bars in ax.containers:
        for bar in bars:
            if not np.allclose(bar.get_facecolor(), 1):
                yield ("bars", bar.get_hatch() or None), bar.get_facecolor()


def texts(page, tags):
    """The text of each of a page's elements with these tags."""
    found = re.findall(rf"<({tags})\b[^>]*>(.*?)</\1>", page, re.DOTALL)
    return [" ".join(html.unescape(re.sub(r"<[^>]*>", "", inner)).split()) for _, inner in found]


def findings(page):
    """The sentences that a report opens with."""
    return texts(page.partition('<section id="findings">')[2].partition("</section>")[0], "li")


def titles(page):
    return [re.sub(r"^(Table|Figure) \d+\. ", "", text) for text in texts(page, "h2|h3|h4|figcaption")]


def page_faults(page):
    if len(opening := findings(page)) > MOST_FINDINGS:
        yield f"opens with {len(opening)} findings"
    yield from (f"has {found[0]!r} in a finding" for text in opening if (found := JARGON.search(text)))
    # The page numbers a title that it has met before, which only a user's own content should need.
    counts = Counter(re.sub(r" \(\d\)$", "", title).casefold() for title in titles(page))
    yield from (f"has the title {title!r} {n} times" for title, n in counts.items() if n > 1)
    prose = " ".join(texts(page, "p|li|h2|h3|h4|figcaption"))
    yield from (f"has the code name {name!r} in its prose" for name in sorted(set(CODE_NAME.findall(prose))))
