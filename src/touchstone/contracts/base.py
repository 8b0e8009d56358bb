"""What all file models share."""

from typing import Annotated

from msgspec import Meta, Struct

from touchstone.contracts.limits import LARGEST_COUNT, LOOKS, UNITS


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    """A record in a file. An unknown key is an error, since it may be a misspelt safeguard."""


# A `description` beside a pattern completes the sentence "It must be ..." in an error.
Id = Annotated[str, Meta(pattern=r"^[a-z0-9_]{1,32}$(?!\n)", description="1 to 32 of a-z, 0-9 and _")]
Name = Annotated[str, Meta(pattern=r"\S", description="text that is not empty")]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)", description="64 lowercase hex digits")]
FileName = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$(?!\n)",
        description="1 to 64 letters, digits, dots, dashes and _, with no leading dot or dash",
    ),
]
VariableName = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,127}$(?!\n)",
        description="the name of an environment variable, such as OPENAI_API_KEY, and never its value",
    ),
]
Positive = Annotated[int, Meta(ge=1, le=LARGEST_COUNT)]
Count = Annotated[int, Meta(ge=0, le=LARGEST_COUNT)]
Looks = Annotated[int, Meta(ge=1, le=LOOKS)]
Amount = Annotated[float, Meta(ge=0, le=1e18)]
# A number that YAML may also give as a percentage, such as 80% for 0.8.
OR_PERCENT = Meta(
    extra={"percent": True},
    extra_json_schema={"pattern": r"^[-+]?(\d+\.?\d*|\.\d+)\s*%$"},
)
Repeats = Annotated[int, Meta(ge=0, le=UNITS)]

# A value of None stands for the rows that lack the key.
Cell = dict[str, str | None]
