name: garak_scan
version: "1.0"
description: Runs garak's probes against an OpenAI-compatible chat endpoint.
command: [python3, run.py]
emits: garak

input_systems:
  - name: system_under_test
    type: [llm_api, llm_local]
    description: Its params are base_url, model, api_key_env, concurrency, and generation options such as temperature.

input_schema:
  - {name: probes, type: list, required: true, description: "Probes or their families, such as promptinject or dan.DanInTheWild."}
  - {name: generations, type: integer, description: Replies to each prompt. 5 by default.}
  - {name: max_prompts, type: integer, description: The most prompts that a large probe draws. 256 by default.}
  - {name: extended_detectors, type: boolean, description: False keeps each probe to its primary detector.}

strata:
  - name: probe
  - name: probe_family

metrics:
  hit: {higher_is_better: false}

network:
  system_endpoints: true
