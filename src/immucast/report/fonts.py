"""The font that figures are laid out in, cut down so that a page can carry it."""

import re
from base64 import b64encode
from io import BytesIO
from pathlib import Path

import matplotlib
from fontTools import subset
from markupsafe import Markup

FAMILY = "DejaVu Sans"  # Matplotlib ships it, so every machine measures the same letters.
# Each face's file, and the CSS by which a label asks for it.
FACES = {
    "DejaVuSans": "",
    "DejaVuSans-Bold": "font-weight: 700",
    "DejaVuSans-Oblique": "font-style: italic",
}
COPYRIGHT_TO_LICENCE = range(15)  # The records of a font's name table.


def font_faces(drawings: str) -> Markup:
    """Return CSS that holds the faces and the letters that these SVG drawings use."""
    rules = [
        f'@font-face {{ font-family: "{FAMILY}"; src: url({font_url(name, drawings)}); {css} }}'
        for name, css in FACES.items()
        if re.search(f'<text [^>]*style="[^"]*{css.partition(":")[2]}', drawings)
    ]
    return Markup("\n".join(rules))


def font_url(name: str, text: str) -> str:
    options = subset.Options(hinting=False, flavor="woff", name_IDs=list(COPYRIGHT_TO_LICENCE))
    # The plain table of kerning does as well here as GPOS, which is slow to cut.
    options.drop_tables += ["FFTM", "MATH", "GDEF", "GPOS", "GSUB"]
    options.legacy_kern = True
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    subsetter, file = subset.Subsetter(options), BytesIO()
    subsetter.populate(text="".join(set(text)))
    with subset.load_font(path, options, dontLoadGlyphNames=True) as font:
        subsetter.subset(font)
        subset.save_font(font, file, options)
    return f"data:font/woff;base64,{b64encode(file.getvalue()).decode()}"
