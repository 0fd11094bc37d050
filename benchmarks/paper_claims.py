"""Print the figures that docs/paper.md sets beside the iEN paper's claims.

python -m benchmarks.paper_claims
"""

from benchmarks.paper_studies import load, markdown
from immucast.evaluate.settings import Settings
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.report.numbers import number
from immucast.report.page import interval_cell
from immucast.report.robustness import robustness_answers
from immucast.report.simulation import experiment_answers, size_table
from immucast.workflows.compare import compare
from immucast.workflows.robustness import robustness
from immucast.workflows.simulate import simulation_experiment


def presets() -> str:
    rows = []
    for name in ("LTP", "Labour"):
        for preset in ("paper", "robust"):
            settings = Settings.from_preset(preset, repeats=10 if name == "LTP" else 3)
            result = compare(load(name), settings=settings, methods=ELASTIC_NET)
            scores = [
                f"{number(result.headline(one).value)} ± {result.by_repeat[one].std(ddof=1):.2f}"
                for one in (IEN, ELASTIC_NET)
            ]
            rows.append([name, preset, *scores, interval_cell(result.gains[ELASTIC_NET]).text])
    return markdown(["Study", "Preset", "iEN", "Elastic net", "Gain (95% CI)"], rows)


def worse_priors() -> str:
    result = robustness(load("LTP"), settings=Settings(repeats=10))
    columns = ["kind", "level", IEN, ELASTIC_NET, "prior_gain_low", "prior_gain_high"]
    curves = markdown(columns, result.curves[columns].round(3).to_numpy())
    return "\n".join([curves, *robustness_answers(result).values(), ""])


def cohort_sizes() -> str:
    result = simulation_experiment()
    header, rows = size_table(result)
    table = markdown(header, [[f"{row[0]:,}", *(f"{x:.2f}" for x in row[1:])] for row in rows])
    return "\n".join([table, *experiment_answers(result).values(), ""])


if __name__ == "__main__":
    for part in (presets, worse_priors, cohort_sizes):
        print(part(), flush=True)
