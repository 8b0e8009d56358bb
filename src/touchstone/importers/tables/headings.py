"""What a column's heading says that it holds. Case, spaces, `_` and `-` do not count."""

import re
from collections.abc import Callable

from touchstone.tables.grid import folded


def _whole(pattern: str) -> Callable[[str], bool]:
    compiled = re.compile(pattern)
    return lambda heading: bool(compiled.fullmatch(folded(heading)))


def _last_part(pattern: str) -> Callable[[str], bool]:
    """Also as a nested field, or after a prefix as in MLflow's `safety/error_message`."""
    return _whole(rf"(.*[./])?({pattern})")


ID = _whole(r"(item|question|sample|case|test|doc|example|task|problem|q)?id|item")
ITEM_ID = _last_part(r"(item|question|task|problem|q)id")

# Headed exactly like a field of a row: these are used as that field.
ERROR = _whole("error")
REPLICATE = _whole("replicate")
CLUSTER = _whole("cluster(id)?")
FINGERPRINT = _whole("fingerprint")

# Nearly so: these are asked about.
LIKE_ERROR = _last_part(
    r"(has|is|api|run|last)?(errors?|errored|err|exception)(message|msg|code|text)?|timed?out"
)
STATUS = _last_part(r"(run|request|response)?(status|state)|level|(finish|stop)reason")
LIKE_REPLICATE = _last_part("replicate(id|no|number)?")
LIKE_CLUSTER = _last_part("cluster(id)?")
WEIGHT = _last_part("(sample|sampling|survey|item|row)?weights?")
SYSTEM = _last_part("(model|system|provider|llm|agent|engine|checkpoint|pack)(name|id|version|used)?")
MEASURE = _whole("(metric|scorer|evaluator|measure)(name)?|(score)?name")
VALUE = _whole("(string|metric)?value|score")  # beside such a column

# For the suggested command, and for advice.
REPEAT = _last_part(r"(replicate|rep|repeat|repetition|epoch|trial|run|attempt|seed)(id|no|number|index)?")
PERSON = _whole("(applicant|application|candidate|employee|customer|patient|person|record)(id|no|number)")
PASSAGE = _whole("passage(id)?")
CONFIDENCE = _whole("conf(idence)?|prob(ability)?")
COST = _last_part(r"(total)?cost(usd)?|latency(ms|s)?|[a-z]*tokens")
TRUTH = _whole(r"(true|gold|expected|actual)(label|answer|class)?|label|target|ytrue|reference")
GUESS = _whole(r"(pred|predicted|model)(label|answer|class)|pred(icted|iction)?|ypred")

# What was asked, the plainest first. A prompt comes last, since two runs may word one question differently.
QUESTION = _last_part(r"(user)?(questions?|query|problem)(text|statement)?")
INPUT = _last_part(r"(user)?inputs?(text)?|request")
PROMPT = _last_part(r"(user)?(prompt|instruction)s?(text)?")
# What makes one question several: what it is about, and the answer that it should get.
CONTEXT = _last_part(
    r"(reference)?(context|passage|paragraph|doc|document|article|story|text|sentence|review|premise|hypothesis"
    r"|table|image|img|audio|video|file|source|db|schema|choice|option)s?(id|text|url|path|name|file|[a-e1-5])?"
    r"|(expected|gold|true|correct|reference|target)(answers?|output|response|label)|expected|gold|reference"
    r"|targets?|label|groundtruths?|systemprompt"
)
REPLY = _last_part(
    r"(model|actual|generated|predicted|assistant)?(answer|response|reply|outputs?|completion|prediction|generation)"
    r"(text)?"
)
# What a run gives, and so differs between two copies of one item.
OUTPUT = _whole(
    r"(uu)?id|.*(answer|response|reply|output|completion|pred|generat|retriev|reason|rational|explan|judg|comment"
    r"|note|time|date|created|updated|latency|duration|token|cost|score|grade|verdict|result|correct|error|status"
    r"|trace|span|uuid|requestid|rowid|runid|xact|worker|seed|index).*"
)

_TELLING = (
    *(
        ID,
        ITEM_ID,
        FINGERPRINT,
        LIKE_ERROR,
        STATUS,
        LIKE_REPLICATE,
        LIKE_CLUSTER,
        WEIGHT,
        SYSTEM,
        MEASURE,
        REPEAT,
    ),
    *(QUESTION, INPUT, PROMPT),
)


def is_telling(heading: str) -> bool:
    """Whether a column that no option names must be looked at all the same."""
    return any(fits(heading) for fits in _TELLING)
