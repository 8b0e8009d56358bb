import pytest

KEY = "sk-" + "a1B2c3D4e5F6g7H8"


@pytest.mark.parametrize(
    ("params", "value"),
    [
        *(
            (f"{{{name}: hunter22}}", "hunter22")
            for name in ("api_key", "apiKey", "access_token", "client_secret")
        ),
        ("{azure_key: hunter22}", "hunter22"),
        ("{headers: ['api-key: 0f3a0f3a0f3a0f3a0f3a0f3a']}", "0f3a0f3a"),
        ("""{body: '{"api_key": "0f3a0f3a0f3a0f3a0f3a0f3a"}'}""", "0f3a0f3a"),
        ("{password: 12345678}", "12345678"),
        ("{headers: {Authorization: Basic abcd}}", "abcd"),
        ("{api_keys: [hunter22]}", "hunter22"),
        ("{secrets: {OPENAI: hunter22}}", "hunter22"),
        ("{auth: {type: basic, user: me, pass: hunter22}}", "hunter22"),
        ("{credentials: {client_id: app, key: hunter22}}", "hunter22"),
        ("{headers: {X-Api-Key: hunter22}}", "hunter22"),
        (f"{{model: {KEY}}}", KEY),
        (f"{{flags: ['--key={KEY}']}}", KEY),
        ("{base_url: 'https://me:hunter22@llm.example/v1'}", "hunter22"),
        ("{base_url: 'https://hunter22hunter22@llm.example/v1'}", "hunter22"),
        ("{header: 'Authorization: Basic aHVudGVyMjI='}", "aHVudGVyMjI"),
        ("{dsn: 'Server=db;Uid=me;Pwd=hunter22'}", "hunter22"),
        ("{base_url: 'https://llm.example/v1?key=hunter22'}", "hunter22"),
        (f"{{api_key: {{secret_in_argv: {KEY}}}}}", KEY),
    ],
)
def test_a_literal_credential_is_refused_and_not_repeated(project, params, value):
    project.set_on_system(f"params: {params}")
    (problem,) = project.refusal()
    assert problem.line == 7
    assert "MY_API_KEY" in problem.remedy
    assert value not in repr(problem)


@pytest.mark.parametrize("value", [KEY, "hf_" + "a" * 30, "{OPENAI_API_KEY: hunter22}", "KEY=hunter22"])
def test_a_value_in_place_of_a_variable_name_is_refused_and_not_repeated(project, value):
    project.set_on_system(f"secrets: [{value}]")
    assert value[-8:] not in repr(project.refusal())


def test_a_key_in_an_endpoint_s_path_is_refused(project):
    project.set_on_system(f"endpoints: ['https://llm.example/{KEY}/v1']")
    assert "credential_in_plan" in [problem.code for problem in project.refusal()]


def test_what_only_resembles_a_credential_is_accepted(project):
    project.set_on_system(
        "params: {max_tokens: 4096, eos_token: </s>, answer_key: B, sort_keys: [a], use_auth: true, "
        "api_key_env: MY_KEY, seed: 3, "
        "locale: sk-SK, model: sk-learn-classifier, auth: Bearer, api_key: {secret_in_argv: MY_KEY}}"
    )
    lock = project.lock()
    assert lock.systems["chatbot"].params["max_tokens"] == 4096
    assert lock.systems["chatbot"].params["seed"] == 3
    assert lock.argv_secrets(lock.packs[0]) == ["MY_KEY"]


def test_secrets_cross_plain_http_only_when_the_system_says_so(project):
    project.add("network: {system_endpoints: true}", project.manifest)
    project.set_on_system("secrets: [MY_KEY]\n    endpoints: ['http://llm.example:8000']")
    assert project.refused_with() == [("secret_in_cleartext", 8)]
    project.set_on_system("cleartext: true")
    assert project.lock().packs[0].destinations == (("llm.example", 8000, False),)
