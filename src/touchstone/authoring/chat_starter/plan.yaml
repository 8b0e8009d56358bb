plan_name: {{ name }}
access_tier: black_box

# The card is frozen with the plan, so nobody can choose the bar after seeing the results.
score_card: card.yaml
{% if by %}
analysis:
  by: {{ by }}
{% endif %}

systems:
{% for id, system in systems.items() %}
  {{ id }}:
    type: llm_api
    params:                       # add temperature, max_tokens or anything else that a request takes
      base_url: {{ system.base_url }}
      model: {{ system.model }}
{% if system.key %}
      api_key_env: {{ system.key }}
    secrets: {{ [system.key] }}   # names of environment variables, never their values
{% elif has_secrets %}
      api_key_env: ""             # it is sent no key
{% else %}
    # secrets: [OPENAI_API_KEY]   # if the server needs a key
{% endif %}
    endpoints: {{ [system.endpoint] }}
{% if system.in_clear and has_secrets %}
    cleartext: true
{% endif %}
{% if id == "judge" %}
    # prices: {judge_input_tokens: 0.15, judge_output_tokens: 0.60}   # for a million tokens
{% else %}
    # prices: {input_tokens: 0.15, output_tokens: 0.60}   # for a million tokens
{% endif %}
{% endfor %}

packs:
{% for id, system in packs.items() %}
  - id: {{ id }}
    builtin: chat_qa
    systems:
      system_under_test: {{ system }}
{% if judged %}
      judge: judge
{% endif %}
    inputs:
      questions: {{ questions }}
    params:
{% if judged %}
      system_prompt: ""           # sent before each question
{% elif "match" not in params %}
      match: exact                # or contains, or number
{% endif %}
{% for name, value in params.items() %}
      {{ name }}: {{ value }}
{% endfor %}
      # concurrency: 8            # the most requests at once
    # budget: {money: 5}          # for this pack alone; it needs prices
{% if scale %}
    metrics:
      rating: {range: {{ scale }}, higher_is_better: true}
{% endif %}
{% endfor %}
