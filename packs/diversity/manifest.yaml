name: diversity
version: "1.0"
description: Measures how varied a system's texts are. Its figures are of the whole corpus, so it has no rows.
command: [python3, run.py]
emits_items: false

input_systems:
  - name: system_under_test
    type: text_generator
    description: What wrote the input `texts`. The pack does not question it.

metrics:
  distinct_1: {range: [0, 1], higher_is_better: true}
  distinct_2: {range: [0, 1], higher_is_better: true}
