"""Small FCS files, sound and unsound, for the tests."""

import numpy as np

TEXT_START = 58


def write_fcs(
    path, events, names, labels=(), keywords=None, dtype="<f4", shift=(0, 0), header=True, gap=b""
):
    """Write events × channels. `keywords` go in as they are.

    `shift` spoils TEXT's data offsets, and `gap` lies between TEXT and DATA.
    """
    data = np.asarray(events, dtype).reshape(-1, len(names))
    pairs = {
        "$MODE": "L",
        "$DATATYPE": "I" if data.dtype.kind == "u" else {4: "F", 8: "D"}[data.itemsize],
        "$BYTEORD": "4,3,2,1" if dtype[0] == ">" else "1,2,3,4",
        "$PAR": len(names),
        "$TOT": len(data),
    }
    for n, name in enumerate(names, 1):
        pairs[f"$P{n}N"] = name.replace("/", "//")
        if n <= len(labels) and labels[n - 1] is not None:
            pairs[f"$P{n}S"] = labels[n - 1].replace("/", "//")
        pairs |= {f"$P{n}B": 8 * data.itemsize, f"$P{n}E": "0,0", f"$P{n}R": 1024}

    def text(start, end):
        offsets = {"$BEGINDATA": f"{start:08}", "$ENDDATA": f"{end:08}"}
        every = pairs | offsets | (keywords or {})
        return ("/" + "".join(f"{key}/{value}/" for key, value in every.items())).encode()

    text_end = TEXT_START + len(text(0, 0)) - 1
    start = text_end + 1 + len(gap)
    end = start + data.nbytes - 1
    offsets = (TEXT_START, text_end, *((start, end) if header else (0, 0)), 0, 0)
    head = "FCS3.1    " + "".join(f"{offset:8}" for offset in offsets)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(head.encode() + text(start + shift[0], end + shift[1]) + gap + data.tobytes())
    return path
