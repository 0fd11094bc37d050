"""The table of what each block gives alone, and adds to the others."""

from immucast.models.result import FitResult
from immucast.report.page import Cell, Table, interval_cell


def assay_table(result: FitResult) -> Table | None:
    if (assays := result.assays) is None:
        return None
    rows = [
        {"Block": one.block, "Run it": "yes" if one.block in assays.worth else "no"}
        | ({} if one.cost is None else {"Cost": Cell(f"{one.cost:,.10g}", one.cost)})
        | {
            f"{result.assessment.metric.label} alone": interval_cell(one.alone),
            "Gain over all blocks": interval_cell(one.over_all),
            "Adds to the others": interval_cell(one.adds),
            "Finding": "confounded" if result.trust.verdict == "confounded" else one.finding,
        }
        for one in assays.each
    ]
    caption = (
        "Paired differences on the same folds, with 95% intervals; a positive one favours the "
        "block. Blocks that carry the same signal each add little, although one of them is needed."
    )
    caption += " Every model includes the covariates." * bool(result.study.profiles.covariate_names)
    return Table("Each assay", list(rows[0]), [list(row.values()) for row in rows], caption)
