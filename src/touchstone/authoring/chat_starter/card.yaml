# These bars are only examples. Set your own before you run.
score_card_name: Correct answers
levels: [A, B, C]                 # best first; a figure that meets no bar gets the last

indicators:
  - id: accuracy
    name: Answers are correct
{% if packs | length > 1 %}
    each_pack: true               # a grade for each model
{% endif %}
{% if judged %}
    # A judge can be wrong, so this waits for your labels on a sample: see `touchstone label`.
    # To grade on the judge's word alone, write `metric: correct`.
    metric: {source: judge_corrected, name: correct}
{% else %}
    metric: correct
{% endif %}
    at_least: {A: 90%, B: 75%}    # the whole 95% interval must clear the bar
