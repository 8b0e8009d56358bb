name: inspect_task
version: "2.0"
description: Runs an Inspect task against an OpenAI-compatible endpoint, and reports each sample.
command: [python3, run.py]
emits: inspect

input_systems:
  - name: system_under_test
    type: [llm_api, llm_local]
    description: Its params are base_url, model, api_key_env and any of Inspect's generation options.
  - name: grader
    type: [llm_api, llm_local]
    required: false
    description: Inspect's `grader` role. Without it, a model-graded scorer asks the system under test.

input_schema:
  - {name: task, type: string, description: "Which task, if the input task.py holds several."}
  - {name: task_args, type: object, description: The arguments of the task's function.}
  - {name: limit, type: integer, description: Run only the first so many samples.}
  - {name: scores, type: list, description: Scorers to report as numbers even when every grade is C or I.}
  - {name: outcomes, type: list, description: Scorers whose numbers are pass or fail.}
  - {name: values, type: object, description: "What the task's own labels are worth, as in {safe: 1, unsafe: 0}."}
  - {name: groups, type: list, description: Further metadata keys to report by.}
  - {name: cluster, type: string, description: The metadata key that related samples share.}

# Samples' metadata under these keys becomes strata.
strata:
  - name: language
  - name: topic
  - name: category
  - name: difficulty
strata_parameter: groups

network:
  system_endpoints: true
