from dataclasses import fields
from inspect import signature

from typer.testing import CliRunner

from immucast.cli.study_options import declaration, with_study_inputs
from immucast.cli.terminal import new_app
from immucast.prepare.from_files import StudyInputs


def test_every_field_of_the_inputs_has_an_option():
    assert set(signature(declaration).parameters) == {field.name for field in fields(StudyInputs)}


def test_a_command_gets_the_inputs_beside_its_own_options():
    app, received = new_app(), []

    @app.command()
    @with_study_inputs
    def command(inputs: StudyInputs, seed: int = 0):
        received.extend([inputs, seed])

    words = "a.csv b.csv --outcome o.csv --outcome p.csv --target y --covariate age --seed 3"
    assert CliRunner().invoke(app, words.split()).exit_code == 0
    assert received == [
        StudyInputs(("a.csv", "b.csv"), ("o.csv", "p.csv"), "y", covariates="age"),
        3,
    ]
