name: example_pack
version: "1.0"
description: Asks sums in five languages and checks the answers.
command: [python3, run.py]

# The answers come from a stand-in in run.py, and every output says so.
# Remove this line once ask() calls a real system.
stand_in: true

input_systems:
  - name: system_under_test
    type: [llm_api, llm_local]
    required: true

input_schema:
  - name: max_items
    type: integer
    required: false

emits_items: true
# It lists its items, and answers those that it is given: so a run can resume, shard and stop early.
selectable: true
calibrates: correct

metrics:
  correct: {higher_is_better: true}
  closeness: {range: [0, 1], higher_is_better: true}

strata:
  - name: language
    values: [en, pcm, ha, yo, ig]

# No network at all. List the hosts that ask() needs, such as api.openai.com.
network:
  egress: []
