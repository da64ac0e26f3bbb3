"""A small subset of DejaVu Sans, which a PDF embeds much faster than the whole font."""

from functools import cache
from io import BytesIO
from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib.font_manager import fontManager

from hetreg.utils.io import write_atomically

FAMILY = "hetreg Sans"
CHARACTERS = "".join(map(chr, range(0x20, 0x7F))) + "\N{NO-BREAK SPACE}±×÷²³·₁₂−–…“”≤≥αβεητχ"
FONT_FILES = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")
FAMILY_NAME_IDS, POSTSCRIPT_NAME_ID = (1, 16), 6


@cache
def register_font_subset() -> list[str]:
    """Return a `font.family` list that starts with the subset, and falls back to DejaVu Sans."""
    for file_name in FONT_FILES:
        path = Path(
            matplotlib.get_cachedir(),
            f"hetreg-{matplotlib.__version__}-{len(CHARACTERS)}-{file_name}",
        )
        if not path.exists():
            write_atomically(path, _build_subset(file_name))
        fontManager.addfont(path)
    return [FAMILY, "DejaVu Sans", "sans-serif"]


def _build_subset(file_name: str) -> bytes:
    font = TTFont(Path(matplotlib.get_data_path(), "fonts/ttf", file_name))
    options = subset.Options(legacy_kern=True, name_IDs=["*"], notdef_outline=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=CHARACTERS)
    subsetter.subset(font)
    for record in font["name"].names:
        if record.nameID in FAMILY_NAME_IDS:
            record.string = FAMILY
        elif record.nameID == POSTSCRIPT_NAME_ID:
            record.string = f"hetreg-{Path(file_name).stem}"
    content = BytesIO()
    font.save(content)
    return content.getvalue()
