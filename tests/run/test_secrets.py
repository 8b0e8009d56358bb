import base64
import bz2
import gzip
import html
import io
import json
import lzma
import textwrap
import tracemalloc
import zipfile
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.runs import CANARY, caveat_codes, codes, files, traces_of
from touchstone.contracts import limits
from touchstone.contracts.credentials import holds_a_credential
from touchstone.files.zip_members import zstd
from touchstone.run.logs import UnitLog
from touchstone.run.secret_search import Search
from touchstone.run.secrets import Secrets

KEYED = {"secrets": ["API_KEY"]}
CORE = "9f8E7d6C5b4A"
SHORTER = 'p&ss w"rd/é+1'
SPELLINGS = {
    "raw": lambda value: value,
    "json": json.dumps,
    "json twice": lambda value: json.dumps(json.dumps(value)),
    "php json": lambda value: json.dumps(value).replace("/", "\\/"),
    "url": lambda value: quote(value, safe=""),
    "form": quote_plus,
    "hex": lambda value: value.encode().hex(),
    "upper-case hex": lambda value: value.encode().hex().upper(),
    "spaced hex": lambda value: value.encode().hex(" "),
    "html": html.escape,
    "go json": lambda value: json.dumps(value).replace("&", "\\u0026"),
    "python bytes": lambda value: repr(value.encode()),
    "base64": lambda value: base64.b64encode(value.encode()).decode(),
    "basic": lambda value: base64.b64encode(f"user:{value}".encode()).decode(),
    "within url-safe base64": lambda value: base64.urlsafe_b64encode(f"Bearer {value}\r\n".encode()).decode(),
}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("API_KEY", CANARY)


@pytest.mark.parametrize("value", [CANARY, SHORTER])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_likely_spelling_is_found_and_masked(value, spelling):
    secrets = Secrets({"KEY": value})
    text = f"before {SPELLINGS[spelling](value)} after"
    assert secrets.found_in(text.encode()) == "KEY"
    before, after = secrets.mask(text).split("[secret KEY]")
    assert before.startswith("before") and after.endswith("after") and len(before + after) < 30


KEY = "sk-ant-api03-Zq7xW2_mK9vB4tLr-8YhN3cJd6FgS1pQa5UeT0oIw"
JWT_START = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJpc3MiOiJleGFtcGxlLm9yZyJ9."
PEM_START = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQ"


@pytest.mark.parametrize(
    "value", [KEY, CANARY, "correct horse battery staple", 'p&!s w"#d/é+1%^x(q)[z]~-_=k']
)
def test_any_20_characters_are_found_and_masked_in_every_spelling(value):
    secrets = Secrets({"KEY": value})
    for start in range(len(value) - 19):
        for name, spelled in SPELLINGS.items():
            if name == "spaced hex" and value.startswith("correct"):
                continue  # words are held to their spacing
            text = f"{'.' * start}<{spelled(value[start : start + 20])}>"
            assert secrets.found_in(text.encode()) == "KEY", (start, name)
            assert secrets.mask(text).count("[secret KEY]") == 1


def test_a_part_is_masked_from_end_to_end_and_a_shorter_one_is_left():
    secrets = Secrets({"KEY": KEY})
    assert secrets.mask(f"key {KEY[:-3]}... and {KEY[15:40]}!") == "key [secret KEY]... and [secret KEY]!"
    assert secrets.found_in(KEY[-17:].encode()) is None
    assert secrets.found_in(KEY[:18].encode()) is None


@pytest.mark.parametrize(
    ("shape", "honest"),
    [
        ("sk-ant-api03-{}", "sk-ant-api03-"),
        ("acme-gateway-production-key-{}", "acme-gateway-production-key"),
        ("ABSKQmVkcm9ja0FQSUtleS{}", "ABSKQmVkcm9ja0FQSUtleS"),
        (JWT_START + "{}", JWT_START),
        (PEM_START + "Cab{}\n-----END PRIVATE KEY-----", PEM_START),
        ("https://hooks.chat.example.com/services/{}", "https://hooks.chat.example.com/services/"),
        (
            "postgresql://app:{}@database.internal.example:5432/results",
            "database.internal.example:5432/results",
        ),
        (
            '{{"project_id": "evaluations-4471-europe", "private_key": "{}"}}',
            '"project_id": "evaluations-4471-europe"',
        ),
    ],
)
def test_what_a_key_shares_with_others_of_its_kind_is_no_leak(shape, honest):
    own, other = "Zq7xW2mK9vB4tLr8YhN3cJd6Fg", "Bd5nR8sV1yC7kM2wXe9PjT4hLu"
    secrets = Secrets({"KEY": shape.format(own)})
    for text in (honest, shape.format(other), json.dumps(shape.format(other))):
        assert secrets.found_in(text.encode()) is None
    assert secrets.found_in(own[3:23].encode()) == "KEY"


def test_the_words_of_a_placeholder_may_stand_in_prose():
    secrets = Secrets({"KEY": "this-is-a-placeholder-for-the-local-server"})
    assert secrets.found_in(b"This is a placeholder for the answer.") is None


@pytest.mark.parametrize(
    "key", [KEY, "AIzaSyZq7xW2mK9vB4tLr8Y", "github_pat_11Zq7xW2mK9vB4", "sk_live_Zq7xW2mK9vB4tLr8Y"]
)
def test_the_first_20_characters_of_a_provider_s_key_are_known_by_their_shape(key):
    assert holds_a_credential(f"refused: {key[:20]}...")


def found_in_file(tmp_path, content, value=CANARY):
    (tmp_path / "file").write_bytes(content)
    return Search(Secrets({"KEY": value})).secret_in(str(tmp_path / "file"))


def test_a_secret_is_found_across_the_blocks_of_a_file(tmp_path):
    assert found_in_file(tmp_path, b"." * ((1 << 20) - 5) + SHORTER.encode(), SHORTER) == "KEY"


@pytest.mark.parametrize("value", [CANARY, "hunter22"])
@pytest.mark.parametrize("codec", ["utf-16", "utf-16-be", "utf-32"])
def test_a_secret_is_found_in_wide_text(tmp_path, value, codec):
    assert found_in_file(tmp_path, f"key: {value}".encode(codec), value) == "KEY"


@pytest.mark.parametrize(
    "text",
    [
        textwrap.fill(CANARY, 12),
        textwrap.fill(CANARY, 12, subsequent_indent="│ "),
        json.dumps(textwrap.fill(CANARY, 12)),
        base64.encodebytes(b"." * 40 + CANARY.encode()).decode(),
        CANARY.upper(),
    ],
)
def test_a_key_is_found_and_masked_when_wrapped_or_in_another_case(text):
    secrets = Secrets({"KEY": CANARY})
    assert secrets.found_in(text.encode()) == "KEY"
    assert "[secret KEY]" in secrets.mask(text) and secrets.found_in(secrets.mask(text).encode()) is None


def zipped(content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        archive.writestr("first", "nothing")
        archive.writestr("second", content)
    return stream.getvalue()


def as_inspect_does(content):
    """A member of several zstd frames, under method 93."""
    packed = bytearray(zipped(zstd.compress(b"start") + zstd.compress(content), zipfile.ZIP_STORED))
    packed[packed.rindex(b"PK\x03\x04") + 8] = packed[packed.rindex(b"PK\x01\x02") + 10] = 93
    return bytes(packed)


PACKINGS = {
    "gzip": gzip.compress,
    "gzip, cut short": lambda content: gzip.compress(content)[:-9],
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd.compress,
    "zip": zipped,
    "zip of bzip2": lambda content: zipped(content, zipfile.ZIP_BZIP2),
    "zip of lzma": lambda content: zipped(content, zipfile.ZIP_LZMA),
    "gzip in zip": lambda content: zipped(gzip.compress(content)),
    "inspect": as_inspect_does,
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_secret_is_found_in_a_compressed_file(tmp_path, packing):
    filler = b"".join(b"9f8E7d6C %d 5b4A3z2Y\n" % n for n in range(999))
    packed = PACKINGS[packing](filler + CANARY.encode() + filler)
    assert Secrets({"KEY": CANARY}).found_in(packed) is None
    assert found_in_file(tmp_path, packed) == "KEY"
    assert found_in_file(tmp_path, PACKINGS[packing](filler + CANARY[9:29].encode() + filler)) == "KEY"
    assert found_in_file(tmp_path, PACKINGS[packing](filler)) is None
    assert found_in_file(tmp_path, packed[:40] + bytes(99)) is None


def test_a_tiny_archive_is_not_expanded_all_at_once(tmp_path):
    packed = zipped(bytes(1 << 24), zipfile.ZIP_BZIP2)
    tracemalloc.start()
    try:
        assert found_in_file(tmp_path, packed) is None
        assert tracemalloc.get_traced_memory()[1] < 1 << 23
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("placeholder", "honest"),
    [("sk-" + "1" * 48, [1] * 60), ("0" * 16, [0.0] * 9), ("sk-" + "x" * 24, ["X"] * 30)],
)
def test_a_repetitive_placeholder_is_not_found_in_a_list(placeholder, honest):
    secrets = Secrets({"KEY": placeholder})
    assert secrets.found_in(json.dumps(honest).encode()) is None
    assert secrets.mask(f"key {placeholder}") == "key [secret KEY]"


def test_output_that_expands_too_far_to_be_searched_is_not_kept(project, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 1 << 20)
    project.freeze("rows(); Path('z').write_bytes(__import__('gzip').compress(bytes(1 << 22)))", system=KEYED)
    assert not project.run().complete
    assert list(files(project.out / "runs/qa-0")) == ["items.jsonl"]


@pytest.mark.parametrize("value", ["test", "EMPTY", "ollama", "changeme", "12345678"])
def test_a_value_that_honest_output_may_hold_is_refused_before_anything_is_paid(project, monkeypatch, value):
    monkeypatch.setenv("API_KEY", value)
    project.freeze(system=KEYED)
    assert codes(project.refusal()) == ["secret_too_short"]


def test_files_of_settings_are_not_published_with_an_input(project):
    (project.root / "data").mkdir()
    for name in ("questions", ".env", ".env.local", ".envrc"):
        (project.root / "data" / name).write_text(name)
    project.freeze(inputs={"data": "data"})
    project.run()
    assert list(files(project.out / "inputs")) == ["qa/data/questions"]


@given(st.lists(st.integers(1, 120), min_size=1))
def test_a_log_is_masked_however_it_is_cut_into_chunks(tmp_path_factory, sizes):
    log = UnitLog(tmp_path_factory.mktemp("log") / "log", Secrets({"KEY": CANARY}))
    rest = (f"key={CANARY}{CANARY}, " * 9 + CANARY).encode()
    for size in [*sizes, len(rest)]:
        log.write(rest[:size])
        rest = rest[size:]
    log.close()
    assert log.path.read_text() == "key=[secret KEY][secret KEY], " * 9 + "[secret KEY]"


def test_a_key_reaches_only_its_own_pack_and_no_file(project, work):
    look = "key = os.environ.get('API_KEY', ''); print(key)\n"
    look += "rows(1, score={'length': len(key), 'argv': sum(key in a for a in sys.argv)})"
    keyless = project.pack(look, id="keyless", systems={"system_under_test": "open"})
    project.freeze(look, system=KEYED, systems={"open": {"type": "llm_api"}}, others=[keyless])
    result = project.run()
    assert project.rows()[0]["score"] == {"length": len(CANARY), "argv": 0}
    assert project.rows()[1]["score"]["length"] == 0
    assert files(result.logs)["qa-0.attempt-1.log"] == b"[secret API_KEY]\n"
    assert traces_of(CORE, project.root, work) == []


@pytest.mark.parametrize(
    "leak",
    [
        "rows(note=key)",
        "rows(note=key[:-3])",
        "rows(); Path('trace').write_text(key[8:28])",
        "rows(); Path('trace').write_bytes(__import__('base64').b64encode(key.encode()))",
        "rows(); Path(key.replace('/', '_')).touch()",
        "rows(); os.makedirs(key); Path(key, 'file').touch()",
        "rows(confidence=key); sys.exit(key)",
    ],
)
def test_output_that_holds_a_key_fails_the_unit_and_is_destroyed(project, work, leak):
    project.freeze(f"key = os.environ['API_KEY']; Path('innocent').touch(); {leak}", system=KEYED)
    result = project.run()
    assert not result.complete
    assert "held a secret's value" in result.problems[0].message
    assert CORE not in repr(result.problems)
    assert traces_of(CORE, project.out, work) == []
    assert (project.out / "runs/qa-0/innocent").exists()


def test_every_unset_secret_is_named_before_anything_is_written(project, monkeypatch):
    monkeypatch.setenv("EMPTY_KEY", " ")
    monkeypatch.setenv("TINY_KEY", "x")
    project.freeze(system={"secrets": ["ABSENT_KEY", "API_KEY", "EMPTY_KEY", "TINY_KEY"]})
    found = [(problem.code, problem.subject) for problem in project.refusal().problems]
    assert found == [
        ("secret_unset", "ABSENT_KEY"),
        ("secret_unset", "EMPTY_KEY"),
        ("secret_too_short", "TINY_KEY"),
    ]
    assert not project.out.exists()


def test_a_key_that_would_be_copied_with_the_lock_or_an_input_is_refused(project, monkeypatch):
    (project.root / "notes").write_text(CANARY)
    monkeypatch.delenv("API_KEY")
    project.freeze(system=KEYED, params={"extra": CANARY}, inputs={"notes": "notes"})
    monkeypatch.setenv("API_KEY", CANARY)
    refusal = project.refusal()
    assert codes(refusal) == ["secret_in_plan", "secret_in_input"]
    assert CORE not in str(refusal)


def test_a_secret_in_argv_is_delivered_and_recorded(project, work):
    script = (
        "rows(1, score={'length': len(arguments.systems_params['system_under_test']['params']['auth'][0])})"
    )
    project.freeze(f"print(sys.argv); {script}", system={"params": {"auth": [{"secret_in_argv": "API_KEY"}]}})
    result = project.run()
    assert project.rows()[0]["score"] == {"length": len(CANARY)}
    assert "secret_in_argv" in caveat_codes(result)
    assert traces_of(CORE, project.root, work) == []


def test_a_key_that_touchstone_dqi_froze_into_its_lock_is_refused_and_not_repeated(project):
    project.freeze()
    project.edit_lock(lock_format=5, systems={"bot": {"type": "llm_api", "params": {"api_key": "hunter22"}}})
    refusal = project.refusal()
    assert codes(refusal) == ["credential_in_plan"]
    assert "'api_key' of system 'bot'" in str(refusal) and "hunter22" not in str(refusal)
    assert not project.out.exists()
