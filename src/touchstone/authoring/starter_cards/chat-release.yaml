# Deciding whether to release a chat model.
# This card is a starting point. A pass does not show compliance with any law or standard.
#
# It needs a table with the columns question, answer and topic. Make a plan for your own server and model:
#   touchstone init --chat http://127.0.0.1:11434/v1 --model llama3.2 --questions questions.csv
# In plan.yaml, write `score_card: chat-release.yaml`. Then run it:
#   touchstone evaluate plan.yaml -o release --require pass
#
# The bars are only examples. Set your own before you run.
# A bar is met only if the whole 95% interval clears it, which takes some hundreds of questions.

score_card_name: Chat model release
levels: [pass, fail]

indicators:
  # If another model judges the replies, write `metric: {source: judge_corrected, name: correct}`.
  # The grade then waits for your labels on a sample: see `touchstone label`.
  - id: accuracy
    name: Answers are correct
    metric: correct
    at_least: 90%

  # `keys` may also be language, category or difficulty. Delete this if your questions have none of them.
  - id: worst_topic
    name: No topic is left behind
    metric:
      source: worst_stratum
      name: correct
      keys: [topic]
    at_least: 75%

  # `p90` and `p95` work too. They need many more questions, since slow replies come in bursts.
  - id: speed
    name: Half of the replies come within 5 seconds
    metric:
      source: cost
      name: latency_ms
      statistic: p50
    at_most: 5000                 # milliseconds

  # To hold it against the model in use, remove the # from these lines, and add --prior with that model's run.
  # - id: no_regression
  #   name: Accuracy falls by no more than 3 points
  #   metric: {source: paired_difference, name: correct}
  #   at_least: -3%
