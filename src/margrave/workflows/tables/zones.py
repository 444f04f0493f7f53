"""The time zone that a written time names."""

import re
from datetime import timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

# Abbreviations by their hours east of UTC. One with several meanings has its commonest: CST is American, IST Indian.
_ABBREVIATIONS = {
    -10: "hst", -9: "akst hdt", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt", -5: "est cdt cot pet",
    -4: "ast edt clt", -3.5: "nst", -3: "adt art brt clst", -2.5: "ndt", -2: "brst", 0: "utc gmt ut z wet",
    1: "cet bst west wat met mez", 2: "eet cest cat sast mest mesz", 3: "eest eat msk trt idt", 4: "gst", 5: "pkt",
    5.5: "ist", 5.75: "npt", 7: "ict wib", 8: "awst hkt sgt myt pht wita", 9: "jst kst wit", 9.5: "acst", 10: "aest",
    10.5: "acdt", 11: "aedt", 12: "nzst", 13: "nzdt",
}  # fmt: skip
_OFFSETS = {name: timezone(timedelta(hours=east)) for east, names in _ABBREVIATIONS.items() for name in names.split()}
_AMERICAN = {"et": "america/new_york", "ct": "america/chicago", "mt": "america/denver", "pt": "america/los_angeles"}
# A zone follows the clock time, in brackets or not. `date` prints the year after it.
_NAME = re.compile(
    r"(?<=[\dm])(?: |(?=[\[(]))[\[(]?(etc/gmt[+-]\d\d?|[a-z]+/[a-z_/-]+|[a-z]{1,5})[\])]?(?=(?: \d{4})?$)"
)
# An offset settles the zone, so any name before or after it is left out, as in JavaScript's "GMT+0200 (CEST)".
_OFFSET = re.compile(r"(?<!/)(?:gmt|utc) ?([+-]\d\d?(?::?\d\d)?)|([+-]\d\d:?\d\d) ?(?:[\[(].*|[a-z]+$)")


def split_zone(text: str) -> tuple[str, tzinfo | None]:
    """A time in lower case without the name of its zone, and that zone. An offset such as +02:00 stays in the text."""
    if found := _OFFSET.search(text):
        rest = re.sub(r"\(.*", "", text[found.end() :])
        return f"{text[: found.start()].rstrip()} {found[1] or found[2]}{rest}".rstrip(), None
    if (found := _NAME.search(text)) and (zone := _zone_named(found[1])):
        return text[: found.start()] + text[found.end() :], zone
    return text, None


def _zone_named(name: str) -> tzinfo | None:
    name = _AMERICAN.get(name, name)
    return ZoneInfo(_regions()[name]) if "/" in name and name in _regions() else _OFFSETS.get(name)


@cache
def _regions() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}
