import click

from touchstone.cli.frame import Outcome, framed


@click.command("doctor")
@click.option("--kubernetes", is_flag=True, help="Also contact the cluster of the current context.")
@framed
def command(kubernetes: bool) -> Outcome:
    """Say what this machine can run, and how to fix the rest."""
    from touchstone.backends.doctor import doctor
    from touchstone.cli.views.diagnoses import diagnosis_lines

    found = doctor(kubernetes=kubernetes)
    return Outcome({"checks": [line._asdict() for line in found]}, diagnosis_lines(found))
