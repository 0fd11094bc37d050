"""The options of a nested search, declared once for fit, compare and robustness."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from immucast.cli.shared_options import option, with_options
from immucast.errors import DataError

if TYPE_CHECKING:
    from immucast.evaluate.settings import Settings

Jobs = Annotated[int | None, option("--jobs", "N", "Cores to use. Default: all.")]
Cluster = Annotated[
    str | None, option("--cluster", "ADDRESS", "Work on this Dask scheduler (extra: cluster).")
]


@dataclass(frozen=True)
class SearchOptions:
    folds: Annotated[
        int | None, option("--folds", "K", "Outer folds. Default: 10, or fewer in a small study.")
    ] = None
    repeats: Annotated[
        int | None, option("--repeats", "N", "Repeats of the cross-validation, on fresh folds.")
    ] = None
    seed: Annotated[int, option("--seed", "S", "Seed of all random draws. Default: 0.")] = 0
    preset: Annotated[
        str, option("--preset", "NAME", "robust (default), or paper: the published procedure.")
    ] = "robust"
    tune_by: Annotated[
        str | None,
        option(
            "--tune-by",
            "NAME",
            "deviance (default), squared-error, auroc, wilcoxon, pearson or spearman.",
        ),
    ] = None
    l1_ratios: Annotated[
        str | None, option("--l1-ratios", "LIST", "Values of α to search, as in 0.1,0.5,1.")
    ] = None
    phis: Annotated[
        str | None, option("--phis", "LIST", "Values of φ to search; 0 is always added.")
    ] = None
    n_lambdas: Annotated[int | None, option("--n-lambdas", "N", "Values of λ per path.")] = None
    lambda_min_ratio: Annotated[
        float | None, option("--lambda-min-ratio", "R", "The smallest λ over the largest.")
    ] = None
    jobs: Jobs = None
    cluster: Cluster = None

    def settings(self) -> "Settings":
        from immucast.evaluate.settings import Settings

        given: dict[str, Any] = vars(self) | {
            "l1_ratios": numbers(self.l1_ratios, "--l1-ratios"),
            "phis": numbers(self.phis, "--phis"),
            "jobs": None,
            "cluster": None,
        }
        return Settings.from_preset(**given)


def numbers(text: str | None, flag: str) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise DataError(f"{flag} is {text!r}. Give numbers with commas, as in 0.1,0.5.") from None


with_search_options = with_options(SearchOptions, "search", SearchOptions)
