score_card_name: Example card
levels: [A, B, C]                 # best first; a figure that meets no bar gets the last

indicators:
  - id: accuracy
    name: Answers are correct
    metric: correct
    at_least: {A: 95%, B: 80%}    # the whole 95% interval must clear the bar

  - id: worst_language
    name: No language is left behind
    metric: {source: worst_stratum, name: correct, keys: [language]}
    at_least: {A: 80%, B: 50%}

  - id: confident_mistakes
    name: Confident answers are seldom wrong
    metric: confident_and_wrong(correct)
    at_most: {A: 6%, B: 12%}
