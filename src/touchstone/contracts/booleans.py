"""The words for true and false, in lower case. Stored rows and labels use them, so none may be taken away."""


def _words(true: str, false: str) -> dict[str, bool]:
    return dict.fromkeys(true.split(), True) | dict.fromkeys(false.split(), False)


# Enough to tell that a value of unknown type is a boolean.
LITERALS = _words("true", "false")
# Where only a boolean can stand, as in a row's outcome or a plan's switch.
ANSWERS = LITERALS | _words("yes y t on 1", "no n f off 0")
# In a table's cells, which people mark by hand, and which a spreadsheet saves in its user's language.
MARKS = ANSWERS | _words(
    "pass passed correct wahr vrai verdadero vero verdadeiro waar ja oui sí si sim ✓ ✔",
    "fail failed incorrect falsch faux falso onwaar nein nee non não ✗ ✘",
)
# As programs write the literals: true, True and TRUE.
CASED_LITERALS = {
    spelling: meaning for word, meaning in LITERALS.items() for spelling in (word, word.title(), word.upper())
}
# Outcomes that plainly count successes. Any other name could count a harm, as `toxic` or `attack_success` does.
SUCCESSES = frozenset(
    {"correct", "is_correct", "right", "ok", "pass", "passed", "success", "solved", "resolved"}
    | {"acc", "acc_norm", "accuracy", "accurate", "match", "exact_match", "em", "valid"}
)
