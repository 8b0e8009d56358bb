# Validating a yes-or-no classifier on cases that it was not trained on.
# This card is a starting point. A grade does not show compliance with any law or standard.
#
# It needs a table with a row for each case. Put your own file and columns in this command:
#   touchstone import cases.csv -o validation --truth actual --predicted flagged --risk score --stratum segment
# Add --items with the number of cases there should be, so that any left out count. Then grade it:
#   touchstone evaluate validation -s classifier.yaml
#
# The bars are only examples. Set your own from what each kind of mistake costs, before you see any result.
# A bar is met only if the whole 95% interval clears it. A figure that meets neither bar gets the last level.
# To cite your policy in the report, give an indicator a line like `clause: Model risk policy, 4.2`.

score_card_name: Classifier validation
levels: [good, acceptable, poor]

indicators:
  - id: recall
    name: It finds the true cases
    metric: recall
    at_least: {good: 85%, acceptable: 70%}

  - id: precision
    name: The cases that it flags are true ones
    metric: precision
    at_least: {good: 85%, acceptable: 70%}

  - id: false_alarms
    name: It seldom flags the other cases
    metric: fpr
    at_most: {good: 5%, acceptable: 15%}

  # 0.5 is a coin toss and 1 is perfect. Delete this if you have no column for --risk.
  - id: ranking
    name: Its scores put true cases above the others
    metric: auc
    at_least: {good: 0.85, acceptable: 0.75}

  # Put your own column of groups in `keys`, or delete this.
  - id: worst_segment
    name: It is mostly right in every segment
    metric:
      source: worst_stratum
      name: accuracy
      keys: [segment]
    at_least: {good: 85%, acceptable: 70%}
