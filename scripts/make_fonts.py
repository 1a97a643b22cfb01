"""Cuts matplotlib's DejaVu Sans down to the letters that figures commonly use.

matplotlib reads the whole font anew for each PDF, which takes longer than drawing the figure.
Any other letter still comes from the full font.
"""

import shutil
from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont

SOURCE = Path(matplotlib.get_data_path(), "fonts", "ttf")
TARGET = Path(__file__).parents[1] / "python" / "epiarbor" / "results" / "figures" / "fonts"
FAMILY = "Epiarbor Sans"
# Latin, Greek, dashes and quotes, arrows, and signs of comparison.
LETTERS = "20-7E,A0-FF,391-3C9,2010-2026,2190-2193,2212,2248,2260,2264-2265"

for file, style in (("DejaVuSans.ttf", "Regular"), ("DejaVuSans-Bold.ttf", "Bold")):
    font = TTFont(SOURCE / file, recalcTimestamp=False)
    # Without the glyphs' names, each PDF would work them out again.
    options = subset.Options(
        hinting=False, layout_features=[], notdef_outline=True, glyph_names=True
    )
    options.drop_tables += ["GDEF", "GPOS", "GSUB", "MATH", "FFTM", "kern"]
    cutter = subset.Subsetter(options)
    cutter.populate(unicodes=subset.parse_unicodes(LETTERS))
    cutter.subset(font)
    short_name = f"{FAMILY.replace(' ', '')}-{style}"
    names = {1: FAMILY, 2: style, 3: short_name, 4: f"{FAMILY} {style}", 6: short_name}
    for record in font["name"].names:
        record.string = names.get(record.nameID, record.toUnicode())
    font.save(TARGET / f"{short_name}.ttf")
shutil.copy(SOURCE / "LICENSE_DEJAVU", TARGET / "LICENSE")
