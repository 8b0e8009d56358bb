plan_name: {{ name }}
access_tier: black_box

# The card is frozen with the plan, so nobody can choose the bar after seeing the results.
score_card: card.yaml
{% if by %}
analysis:
  by: {{ by }}
{% endif %}

systems:
{% for role, system in systems.items() %}
{% if role == "judge" %}
  judge:
{% else %}
  chatbot:
{% endif %}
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
{% endfor %}

packs:
  - id: qa
    builtin: chat_qa
    systems:
      system_under_test: chatbot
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
{% if name == "match" %}
      match: {{ value }}
{% elif name == "rubric" %}
      rubric: {{ value }}
{% else %}
      scale: {{ value }}
{% endif %}
{% endfor %}
      # concurrency: 8            # the most requests at once
{% if scale %}
    metrics:
      rating: {range: {{ scale }}, higher_is_better: true}
{% endif %}
