name: lm_eval_task
version: "1.0"
description: Runs a task of lm-evaluation-harness against an OpenAI-compatible chat endpoint.
command: [python3, run.py]
emits: lm-eval

input_systems:
  - name: system_under_test
    type: [llm_api, llm_local]
    description: Its params are base_url, model, api_key_env, concurrency and any generation option.

input_schema:
  - {name: task, type: string, required: true, description: The task or group that a YAML file among the inputs defines.}
  - {name: limit, type: integer, description: Run only the first so many documents of each task.}
  - {name: num_fewshot, type: integer, description: How many solved examples go before each question.}
  - {name: outcomes, type: list, description: Metrics of the task's own that are pass or fail.}
  - {name: groups, type: list, description: Fields of the documents to report by.}
  - {name: cluster, type: string, description: The field that related documents share.}

strata:
  - name: task
strata_parameter: groups

network:
  system_endpoints: true
