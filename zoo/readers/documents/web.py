"""What the web leaves in a text, and is no word of it."""

import html
import re

_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z][A-Za-z\d]{1,30});")
_TAG = re.compile(
    r"</?(?:a|b|blockquote|br|code|div|em|h[1-6]|hr|i|img|li|ol|p|pre|span|strong|su[bp]|u|ul)"
    r"(?:\s+[\w-]+=[^<>]{0,500})?\s*/?>",
    re.I,
)
# An address ends at the first character that is not ASCII, since Chinese has no space after one.
_ADDRESS = re.compile(
    r"(?:(?:https?|ftp)://|\bwww\.|\bpic\.twitter\.com/)[!-~]+"
    r"|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    re.I | re.ASCII,
)
_SIGN_OF_AN_ADDRESS = re.compile(r"://|www\.|@|\.com/", re.I)
_WITHDRAWN = ("[deleted]", "[removed]")


def plain_text(text: str) -> str:
    """Return a text without its entities, tags and addresses; nothing, if it was withdrawn."""
    if text.strip().lower() in _WITHDRAWN:
        return ""
    text = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]};"), text)
    text = _TAG.sub(" ", text)
    return _ADDRESS.sub(" ", text) if _SIGN_OF_AN_ADDRESS.search(text) else text
