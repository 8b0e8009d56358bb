import json
import os
import pty
import subprocess
import sys

import click
import jsonschema
import pytest
import yaml

import touchstone as api
from tests.support.command import BIN, ROOT, envelope, environment, touchstone
from touchstone.cli.main import main
from touchstone.contracts.schemas import NAMES, json_schema
from touchstone.workflows.demo import demo


def leaves(group, context):
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from leaves(command, context) if isinstance(command, click.Group) else [command]


def test_every_command_takes_json_and_explains_itself():
    for command in leaves(main, click.Context(main)):
        options = [each for each in command.params if isinstance(each, click.Option)]
        assert "--json" in {flag for option in options for flag in option.opts}, command.name
        assert command.help and all(option.help for option in options), command.name


def test_the_envelope_has_the_existing_shape():
    assert envelope("version") == {
        "touchstone_version": api.__version__,
        "envelope": 1,
        "command": "version",
        "ok": True,
        "problems": [],
        "result": {"version": api.__version__},
    }


def test_a_mistyped_command_gets_a_suggestion():
    assert "Did you mean 'evaluate'?" in touchstone("evalute", expect=2).stderr


def test_no_command_loads_a_heavy_library_before_it_needs_it():
    script = (
        "import sys, click; from touchstone.cli.main import main; context = click.Context(main)\n"
        "[main.get_command(context, name) for name in main.list_commands(context)]\n"
        "import touchstone; touchstone.validate\n"
        "print(sorted({'numpy', 'polars', 'scipy', 'rich', 'jinja2', 'typst', 'kubernetes'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_the_public_functions_stay_functions_once_everything_is_imported():
    assert all(callable(getattr(api, name)) for _ in range(2) for name in api.__all__)


def on_a_terminal(*arguments, **variables):
    reader, writer = pty.openpty()
    env = {name: value for name, value in environment().items() if name != "NO_COLOR"} | variables
    subprocess.run([BIN / "touchstone", *arguments], stdout=writer, stderr=writer, env=env)
    printed = os.read(reader, 10_000)
    os.close(reader), os.close(writer)
    return printed


def test_colour_is_for_a_terminal_that_has_not_declined_it(tmp_path):
    (tmp_path / "plan.yaml").write_text("")
    arguments = ("validate", tmp_path / "plan.yaml")
    assert b"\x1b[" in on_a_terminal(*arguments)
    assert b"\x1b[" not in on_a_terminal(*arguments, NO_COLOR="1")
    assert "\x1b" not in touchstone(*arguments, expect=1).stderr


def test_output_survives_a_terminal_that_cannot_spell_it(tmp_path):
    assert "\\u4e2d" in touchstone("init", tmp_path / "中", env={"PYTHONIOENCODING": "latin-1"}).stdout


def test_bash_completes_commands_and_options():
    script = (
        'eval "$(touchstone completion bash)"; complete_line() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
        'COMPREPLY=(); _touchstone_completion touchstone; echo "${COMPREPLY[@]}"; }; '
        "complete_line touchstone eval; complete_line touchstone grade --req"
    )
    done = subprocess.run(["bash", "-c", script], env=environment(), capture_output=True, text=True)
    assert done.stdout.split() == ["evaluate", "--require"]


@pytest.mark.parametrize("name", NAMES)
def test_each_schema_is_a_valid_one(name):
    jsonschema.Draft202012Validator.check_schema(json_schema(name))


def test_real_files_meet_their_schemas_and_a_misspelt_key_does_not(tmp_path):
    bundle, starter = demo(tmp_path / "demo").path, ROOT / "src/touchstone/authoring/starter"
    written = {
        "lock": "plan.lock.json",
        **{name: f"{name}.json" for name in ("environment", "estimates", "scorecard")},
    }
    files = [(name, json.loads((bundle / file).read_text())) for name, file in written.items()]
    for name, file in (("item", "items.jsonl"), ("ledger", "ledger/RUNLOG.jsonl")):
        files += [(name, json.loads(line)) for line in (bundle / file).read_text().splitlines()[:8]]
    files += [(name, yaml.safe_load((starter / f"{name}.yaml").read_text())) for name in ("card", "plan")]
    plan = files[-1][1]
    files += [("manifest", yaml.safe_load(path.read_text())) for path in ROOT.glob("packs/*/manifest.yaml")]
    for name, content in files:
        jsonschema.validate(content, json_schema(name))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(plan | {"sede": 1}, json.loads(touchstone("schema", "plan").stdout))


def test_no_command_has_one_flag_for_two_options():
    context = click.Context(main)
    for name in main.list_commands(context):
        flags = [flag for option in main.get_command(context, name).params for flag in option.opts]
        assert len(flags) == len(set(flags)), name
