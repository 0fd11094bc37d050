"""What a screen found, in the words that the terminal and the page share."""

from immucast.errors import a_few, counted
from immucast.models.screen.screening import Screened


def screen_answers(result: Screened) -> dict[str, str]:
    table = result.table
    better, confounded, unfitted = (
        table["target"][table["verdict"] == one].tolist()
        for one in ("better", "confounded", "not fitted")
    )
    tested = counted(len(table) - len(unfitted), "target")
    rate = f"at a false-discovery rate of {result.fdr * 100:g}%"
    answer = f"None of {tested} {rate}."
    if better:
        answer = (
            f"{len(better):,} of {tested} {rate}: {a_few(better)}. A score that is picked from "
            "many tends to be lower in new data."
        )
    if confounded:
        answer += f" Confounded, and no finding: {a_few(confounded)}."
    if unfitted:
        answer += f" Not fitted, for the reason in the table: {a_few(unfitted, 3)}."
    return {"Which targets do the features predict?": answer}
