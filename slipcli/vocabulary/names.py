"""When two spellings are one name."""

import re
import unicodedata
from functools import lru_cache

_SEPARATORS = re.compile(r"[\s_,\-\u2010-\u2015\u200b\ufeff]+")


@lru_cache(maxsize=65536)
def fold(name: str) -> str:
    """The same for `Storage-Tank`, `storage tank` and `storagetank`, and for either way to encode an accent."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())
