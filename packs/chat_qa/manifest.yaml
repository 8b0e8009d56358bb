name: chat_qa
version: "2.0"
description: Puts questions to an OpenAI-compatible chat endpoint and checks the answers.
command: [python3, run.py]
selectable: true

input_systems:
  - name: system_under_test
    type: [llm_api, llm_local]
    required: true
  - name: judge
    type: [llm_api, llm_local]
    required: false
    judges: [correct, rating]

input_schema:
  - {name: match, type: string, description: "exact (the default), contains or number."}
  - {name: system_prompt, type: string, description: Sent before each question. Empty sends none.}
  - {name: score_cut_off, type: boolean, description: Score a reply that ran out of tokens. By default it is missing.}
  - {name: score_blocked, type: boolean, description: Score what the provider's filter blocks as a refusal. By default it is missing.}
  - {name: rubric, type: string, description: What the judge holds each reply to.}
  - {name: scale, type: list, description: "The judge's lowest and highest rating, such as [1, 5]."}
  - {name: pass_mark, type: number, description: The lowest rating that counts as correct.}
  - {name: groups, type: list, description: Further fields of the questions to report by.}
  - {name: max_items, type: integer, description: Ask only the first so many questions.}
  - {name: concurrency, type: integer, description: The most requests at once in each unit.}
  - {name: max_attempts, type: integer, description: Tries for one question.}
  - {name: request_seconds, type: number, description: How long the server may stay silent.}

metrics:
  correct: {higher_is_better: true}
  latency_ms: {unit: ms, higher_is_better: false, optional: true}
  input_tokens: {unit: tokens, optional: true}
  output_tokens: {unit: tokens, optional: true}
  retries: {higher_is_better: false, optional: true}

strata:
  - name: language
  - name: topic
  - name: category
  - name: difficulty
strata_parameter: groups

# The pack reaches the `endpoints` of the plan's system, and nothing else.
network:
  system_endpoints: true

resources:
  memory_mb: 1024
