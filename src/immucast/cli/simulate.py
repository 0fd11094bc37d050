from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from immucast.cli.long_runs import NoReport, print_answers
from immucast.cli.search_options import Cluster, Jobs, numbers
from immucast.cli.shared_options import option, with_options
from immucast.cli.spelling import as_command
from immucast.cli.terminal import new_app, print_notes, print_table, progress_bar
from immucast.errors import DataError, counted

if TYPE_CHECKING:
    from immucast.simulate.profiles import Simulation

app = new_app()


@dataclass(frozen=True)
class SimulationOptions:
    """The fields of a `Simulation`. None leaves its default."""

    subjects: Annotated[int | None, option("--subjects", "N", "Default: 100.")] = None
    visits: Annotated[int | None, option("--visits", "N", "Samples per subject. Default: 1.")] = (
        None
    )
    strong: Annotated[
        int | None, option("--strong", "N", "Highly predictive features. Default: 50.")
    ] = None
    moderate: Annotated[
        int | None, option("--moderate", "N", "Moderately predictive features. Default: 200.")
    ] = None
    null: Annotated[int | None, option("--null", "N", "Features of no use. Default: 450.")] = None
    moderate_weight: Annotated[
        float | None, option("--moderate-weight", "W", "Where a strong one has 1. Default: 0.2.")
    ] = None
    noise: Annotated[
        float | None, option("--noise", "SD", "Where the signal's SD is 1. Default: 0.5.")
    ] = None
    correlation: Annotated[
        float | None, option("--correlation", "R", "Between features of a run. Default: 0.")
    ] = None
    block_size: Annotated[
        int | None, option("--block-size", "N", "Features per correlated run. Default: 10.")
    ] = None
    family: Annotated[
        str | None,
        option(
            "--family", "NAME", "gaussian (default), binomial, multinomial, ordinal, poisson, cox."
        ),
    ] = None
    priors: Annotated[
        str | None, option("--priors", "KIND", "true (default), shuffled, uniform or none.")
    ] = None


@dataclass(frozen=True)
class Trials:
    sizes: Annotated[
        str | None, option("--sizes", "LIST", "The experiment's cohorts. Default: 100,200,…,1000.")
    ] = None
    repeats: Annotated[
        int | None, option("--repeats", "N", "The experiment's cohorts per size. Default: 5.")
    ] = None
    preset: Annotated[
        str | None,
        option("--preset", "NAME", "The experiment's tuning: robust (default) or paper."),
    ] = None
    jobs: Jobs = None
    cluster: Cluster = None


@app.command()
@with_options(SimulationOptions, "design", SimulationOptions)
@with_options(Trials, "trials", Trials)
def simulate(
    design: SimulationOptions,
    trials: Trials,
    out: Annotated[Path, option("--out", "DIR", "Folder to write.")],
    experiment: Annotated[
        bool, typer.Option("--experiment", help="Compare iEN and elastic net as cohorts grow.")
    ] = False,
    longitudinal: Annotated[
        bool, typer.Option("--longitudinal", help="Write a vaccine study for `immucast data load`.")
    ] = False,
    seed: Annotated[
        int, typer.Option("--seed", metavar="S", min=0, help="Seed of all random draws.")
    ] = 0,
    no_report: NoReport = False,
) -> None:
    """Simulate a study, or run the iEN paper's experiment."""
    from immucast.simulate.profiles import Simulation

    chosen = given(design)
    if longitudinal:
        others = {**chosen, **given(trials)}.keys() - {"subjects"}
        refuse(["experiment"] if experiment else sorted(others), "does not go with --longitudinal")
        write_longitudinal(out, seed, chosen)
    elif experiment:
        refuse(list(chosen.keys() & {"subjects"}), "does not go with --experiment; give --sizes")
        run_experiment(out, Simulation(**chosen), trials, seed, no_report)
    else:
        refuse(list(given(trials)), "needs --experiment")
        write_one_study(out, Simulation(**chosen), seed)


def given(options: SimulationOptions | Trials) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if value is not None}


def refuse(names: list[str], cause: str) -> None:
    if names:
        raise DataError(f"--{names[0].replace('_', '-')} {cause}.")


def write_longitudinal(out: Path, seed: int, sizes: dict[str, Any]) -> None:
    from immucast.simulate.longitudinal import write_longitudinal_study

    challenge = write_longitudinal_study(out, seed, **sizes)
    typer.echo(f"Wrote three cohorts to {out}, and a challenge on them to {challenge}. Next:")
    typer.echo(f"  {as_command('data', 'load', out, '--store', 'store')}")


def write_one_study(out: Path, plan: "Simulation", seed: int) -> None:
    from immucast.families import family_named
    from immucast.workflows.simulate import simulate

    truth = simulate(out, plan, seed)
    words = ["fit", out / "features.csv", "--outcome", out / "outcome.csv"]
    words += ["--target", "outcome"]
    family = family_named(plan.family)
    words += ["--event", "event"] * family.censored + ["--family", family.name] * family.on_request
    words += ["--priors", out / "priors.csv"] if truth.priors else []
    typer.echo(
        f"Wrote {counted(plan.subjects, 'subject')} with {counted(plan.n_features, 'feature')} "
        f"to {out}; truth.csv has the true weights. Next:\n  {as_command(*words)} --out results"
    )


def run_experiment(
    out: Path, plan: "Simulation", trials: Trials, seed: int, no_report: bool
) -> None:
    from immucast.evaluate.settings import Settings
    from immucast.report.page import cell
    from immucast.report.simulation import experiment_answers, size_table
    from immucast.workflows.simulate import simulation_experiment

    preset: Any = trials.preset or "robust"
    with progress_bar() as progress:
        result = simulation_experiment(
            out,
            plan,
            Settings.from_preset(preset, repeats=trials.repeats, seed=seed),
            sizes=numbers(trials.sizes, "--sizes"),
            report=not no_report,
            jobs=trials.jobs,
            cluster=trials.cluster,
            progress=progress,
        )
    print_notes(result.notes)
    header, rows = size_table(result)
    print_table(header, ([cell(value).text for value in row] for row in rows))
    print_answers(experiment_answers(result), out, no_report)
