name: translation
version: "2.0"
description: Scores a system's translations by corpus BLEU and chrF, from sacreBLEU's counts for each segment.
command: [python3, run.py]
selectable: true

input_systems:
  - name: system_under_test
    type: translator
    description: What wrote the input `translations`. The pack does not question it.

input_schema:
  - name: language
    type: string
    required: true
    description: The code of the language translated into, such as de or zh. It chooses BLEU's tokenizer.
  - name: tokenize
    type: string
    description: Another of sacreBLEU's tokenizers, such as intl or char.

figures:
  bleu: bleu(words)
  chrf: chrf(characters)
