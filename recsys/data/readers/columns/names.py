"""What a column's name says about its role. A name only makes a candidate, which its content must confirm."""

import re
from collections.abc import Iterable
from functools import lru_cache

RECBOLE_FIELD = re.compile(r":(token|float)(_seq)?$")

_USERS = "user reviewer customer author member client buyer critic guest"
_OTHER_USERS = (
    "consumer shopper rater visitor traveler traveller player reader person profile account patron purchaser "
    "listener viewer subscriber respondent participant panelist "
    "kunde kunden benutzer nutzer autor auteur utilisateur cliente usuario utente"
)
_ITEMS = "item product business movie film book listing hotel restaurant recipe game app"
_OTHER_ITEMS = (
    "application article album song track place venue property course artikel produkt produit producto produto prodotto"
)
_NUMBERS = "no nr number nummer code key"
_SITES = "company shop branch store location package"  # the item only if no column names a product
USER_WORDS = frozenset(f"{_USERS} {_OTHER_USERS}".split())
ITEM_WORDS = frozenset(f"{_ITEMS} {_OTHER_ITEMS}".split())


def _add_suffixes(stems: str, suffixes: str) -> str:
    return " ".join(stem + suffix for stem in stems.split() for suffix in suffixes.split())


# For each field, tiers of equally likely names without case or punctuation. An earlier tier beats a later one.
_TIERS = {
    "user_id": (
        "userid",
        f"uid {_add_suffixes(_USERS, 'id')}",
        _USERS,
        f"profilename {_add_suffixes(_USERS, 'name')}",
        f"{_add_suffixes(_OTHER_USERS, 'id')} {_add_suffixes(f'{_USERS} kunden', _NUMBERS)}",
        f"{_OTHER_USERS} reviewers nickname displayname {_add_suffixes(_OTHER_USERS, 'name')}",
    ),
    "item_id": (
        "itemid",
        "parentasin",  # Amazon 2023 joins its metadata on this, not on asin
        f"asin iid {_add_suffixes(_ITEMS, 'id')}",
        "item product business movie film book listing hotel restaurant sku isbn",
        f"asins {_add_suffixes(_OTHER_ITEMS, 'id')} "
        + _add_suffixes(f"{_ITEMS} {_OTHER_ITEMS}", f"handle slug {_NUMBERS}"),
        _add_suffixes(_ITEMS, "name"),
        _add_suffixes(_ITEMS, "title"),
        f"recipe game app {_OTHER_ITEMS} {_add_suffixes(_OTHER_ITEMS, 'name title')}",
        _add_suffixes(_SITES, "id"),
        f"company shop branch {_add_suffixes(_SITES, 'name')}",
    ),
    "rating": ("rating", "overall stars starrating overallrating score ratings star"),
    "text": ("text reviewtext", "review body content comment comments feedback reviews"),
    "timestamp": (
        "timestamp unixreviewtime",
        "date datetime createdat created publishedat postedat submittedat datecreated dateposted",
        "time",
    ),
    "split": ("split",),
    "synthetic": ("synthetic",),
}
FIELDS = tuple(_TIERS)
_TIER_BY_NAME = {
    field: {name: tier for tier, names in reversed(list(enumerate(tiers))) for name in names.split()}
    for field, tiers in _TIERS.items()
}

# A prefix with one of these words makes the column something else: "average_rating", "reply_text".
_OTHER_MEANING = re.compile(
    r"av(era)?ge?|mean|community|total|^n(um(ber)?)?\b|helpful|sentiment|predicted|reply|response|owner|seller|summary|title"
    r"|headline|purchase|order|release|birth|deliver|ship|updated|modified|vote|answer|retriev|scrap|crawl|export"
    r"|\b(has|is|verified|top|url|last)\b"
)
_NEUTRAL_PREFIXES = {"review", "reviews", "my", "your"}


def _compile_word_pattern(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split())})s?\b")


# Word classes, searched for in a name's words.
REPLY = _compile_word_pattern(
    r"repl(?:y|ies|ied) respon(?:se|ded) answer owner developer antwort r[ée]ponse resp[ou]e?sta"
)
HEADLINE = _compile_word_pattern("title headline heading summary subject titel titre t[ií]tulo")
REVIEW = _compile_word_pattern("review comment feedback opinion text message")
RATING = _compile_word_pattern("rating overall star")
AUTHOR = _compile_word_pattern("author autor auteur")
SITE = _compile_word_pattern("location address")
AVERAGE_RATING = re.compile(r"\b(?:average|avg|mean|community) (?:rating|score)")
PERSON_NAME = re.compile(r"\b(?:(?:first|last|given|family|full|sur|fore|vor|nach) ?name|pr[ée]nom)$")
BARE_ID = re.compile("^id$")
PROS, CONS = _compile_word_pattern("positive pro liked? good"), _compile_word_pattern("negative con disliked? bad")
THUMBS = re.compile(
    r"recommend|"
    r"^(?:review |is |do )?(?:voted up|thumbs up|liked?|sentiment|polarity|label)$"
)
ATTRIBUTE = _compile_word_pattern(
    "country nationality language lang locale region state city location address zip postal territory storefront "
    "version build device os platform browser source channel type categor(?:y|ies) class department division genre "
    "authors writer director timezone brand publisher artist "
    "status verified gender size colou?r style variation variant flavou?r tag sentiment label "
    "plan tier segment nps sort room binding shel(?:f|ves) topic condition currency role level year month weekday "
    "land sprache pays langue pa[ií]s idioma"
)
MEASURE = _compile_word_pattern(
    r"count n num number\sof total vote upvote like helpful(?:ness)? useful funny thumb price amount quantity qty age "
    "length word page photo lat lng lon latitude longitude night day hour second nano "
    "duration playtime rank average avg mean follower"
)
ROW_ID = re.compile(
    r"\b(?:review|comment|feedback|order|reservation|booking|transaction|reference|ticket|row|record|session|unique)"
    r" ?(?:id|no|nr|number|key)$|^id (?:review|comment)$|^(?:index|unnamed \d+|key|uuid|guid|(?:sr? )?n[or]|row)$"
)
LABEL_SUFFIX = re.compile(r"\w{3} (?:u?id|ref|name|title|handle|slug|sku|code|no|number)$|^id \w{3}")
DATE = _compile_word_pattern("date time timestamp epoch millis unix at")
CREATION_DATE = _compile_word_pattern(r"review creat\w+ add(?:ed)? post(?:ed)? publish\w* submi\w+ written at")
RELATED_DATE = _compile_word_pattern(
    r"purchased? order(?:ed)? stay(?:ed)? experienced? visit(?:ed)? travel\w* updated? modified edited"
)
UNRELATED_DATE = _compile_word_pattern(
    r"retriev\w+ scrap\w+ crawl\w* export\w* fetch\w* version release[ds]? birth\w* join(?:ed)?"
)


@lru_cache(maxsize=4096)
def split_name(name: str) -> tuple[str, ...]:
    """Return the lower-case words of a column name: "reviews.userName (id)" gives reviews, user, name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", RECBOLE_FIELD.sub("", name[:200]))
    return tuple(re.findall(r"[^\W_]+", re.sub(r"\(.*\)", "", spaced).casefold()))


def normalize_name(name: str) -> str:
    """Return a column name without case, spacing or punctuation."""
    return "".join(split_name(name))


def rank_name(field: str, name: str) -> tuple[bool, int] | None:
    """Return how well `name` fits `field` as (has a qualifying prefix, tier), lowest best; None if it does not."""
    words = split_name(name)
    # A survey's "How do you like the product?" names no item.
    prefix_count = min(len(words), 4) if field in ("user_id", "item_id") else len(words)
    for prefix_length in range(prefix_count):
        if _OTHER_MEANING.search(" ".join(words[:prefix_length])):
            break
        if (tier := _TIER_BY_NAME[field].get("".join(words[prefix_length:]))) is not None:
            neutral_words = _NEUTRAL_PREFIXES | (USER_WORDS if field == "user_id" else set())
            return not neutral_words.issuperset(words[:prefix_length]), tier
    return None


def _is_known_name(name: str) -> bool:
    """Whether `name`, with no qualifying prefix, is a usual column name. "Great product" is not."""
    if len(name) > 60:
        return False
    ranks = (rank_name(field, name) for field in FIELDS)
    return normalize_name(name) in ("id", "title", "name") or any(rank and not rank[0] for rank in ranks)


def count_known_names(names: Iterable[object]) -> int:
    return sum(_is_known_name(str(name)) for name in names)
