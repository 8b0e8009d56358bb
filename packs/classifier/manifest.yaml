name: classifier
version: "2.0"
description: Scores a scikit-learn classifier on rows that it has not seen.
command: [python3, run.py]

input_systems:
  - name: system_under_test
    type: sklearn_classifier
    description: >-
      Its params are `estimator` (a name from models.py) and that estimator's `settings`.
      With an input named `model`, that fitted joblib file is used instead.

input_schema:
  - name: dataset
    type: string
    description: breast_cancer (the default), diabetes or digits. Unused with an input named `data`.
  - name: label
    type: string
    description: The column of the `data` input that holds the true class.
  - name: groups
    type: list
    description: The columns of the `data` input to report by.
  - name: positive
    type: string
    description: The class that counts as a yes. It gives precision, recall, the AUC and the like.
  - name: features
    type: list
    description: The columns for a model that does not name its own, in order.
  - name: decimal
    type: string
    description: The decimal mark of the `data` input, "." (the default) or ",".

selectable: true
calibrates: correct
classifier: {truth: truth, predicted: predicted, risk: risk}

metrics:
  correct: {higher_is_better: true}
  # A model with no predict_proba gives none of these.
  brier: {optional: true, range: [0, 1], higher_is_better: false}
  log_loss: {optional: true, unit: nats, higher_is_better: false}
  confidence: {optional: true}

strata:
  - name: class
  - name: group   # of a shipped data set
strata_parameter: groups

resources:
  memory_mb: 2048
