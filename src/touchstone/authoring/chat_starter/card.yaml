# These bars are only examples. Set your own before you run.
score_card_name: Correct answers
levels: [A, B, C]                 # best first

indicators:
  - id: accuracy
    name: Answers are correct
{% if judged %}
    # A judge can be wrong, so this waits for your labels on a sample: see `touchstone label`.
    # To grade on the judge's word alone, write metric: {name: correct}.
    metric: {source: judge_corrected, name: correct}
{% else %}
    metric: {name: correct}
{% endif %}
    assessment:
      - {level: A, condition: greater_equal_ci_lower, threshold: 0.9}
      - {level: B, condition: greater_equal_ci_lower, threshold: 0.75}
      - {level: C, condition: greater_equal, threshold: 0}
