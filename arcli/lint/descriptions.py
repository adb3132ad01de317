"""Whether a description gives a model enough to choose by."""

import re

from arcli.skills.document import Document
from arcli.skills.report import Place

_SAYS_WHEN = (
    r"(?i)\b(?:when(?:ever)?|trigger\w*|proactively"
    r"|if (?:the |an? )?(?:user|you|asked|task|request|someone)\w*"
    r"|(?:used?|useful|invoke|apply|applies|activates?|load|call|run|ideal|best|intended|suitable)"
    r"(?: this| it| the)?(?: skill)?(?: only| always)?[ :]+"
    r"(?:for|to|if|after|before|during|while|on|in|with|across|any|as|at|once|cases?)"
    r"|for (?:any|all|every|tasks|questions|requests)"
    r"|users? (?:asks?|wants?|needs?|says?|mentions?))\b"
)
# Letters beyond Latin-1's signs, or the small words of other languages that use this alphabet.
_NOT_ENGLISH = (
    r"[^\W\x00-\xff]{2}|[à-öø-ÿ].*[à-öø-ÿ]"
    r"|\b(?:und|wenn|für|que|para|cuando|quando|quand|pour|les|voor|wanneer|och|untuk|kun)\b"
)
# Words that could stand in any skill's description.
_FILLER = frozenset(
    "a an and any for from in is it of on or that the this to with you your "  # noqa: SIM905
    "all assistant assists does general help helper helpful helps many prompt provides related "
    "skill skills some stuff task tasks things tool tools useful utilities utility various".split()
)
# With no more words than this, or no more beyond the filler, a description is only a title.
_TITLE_WORDS = 4
_TITLE_TOPICS = 2


def says_when(description: str) -> bool:
    """Whether a description tells when to use its skill. One that is not English passes."""
    if " when " in description:
        return True
    return bool(re.search(_SAYS_WHEN, description) or re.search(_NOT_ENGLISH, description))


def is_vague(description: str) -> bool:
    """Whether it is a mere title. A model can tell when to use a skill from what it does."""
    if " when " in description:
        return False
    words = [word.strip(".,:;!()") for word in description.lower().split()]
    words = [word for word in words if any(map(str.isalnum, word))]
    topics = [word for word in words if word not in _FILLER]
    is_title = len(words) <= _TITLE_WORDS or len(topics) <= _TITLE_TOPICS
    return is_title and not says_when(description)


def check_description(document: Document) -> None:
    if not document.description or document.when_to_use or "triggers" in document.fields:
        return
    if document.model_invocable and is_vague(document.description):
        document.report.add(
            "warning",
            "vague-description",
            Place.of(document.fields["description"]),
            "The description is too short to tell a model when to use the skill.",
            "Say what it does, and add a sentence such as `Use when the user asks to ...`.",
        )
