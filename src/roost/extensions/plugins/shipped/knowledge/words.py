"""What is indexed of a text, and what is asked of the index for a query.

Chinese and Japanese put no spaces between words. So each of their characters is indexed as a word, and a
query asks for each pair of neighbours as a phrase, which finds words of any length without a dictionary.
"""

import re
import unicodedata
from itertools import pairwise

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# What is joined by other marks, as in `e-mail` or `10.0.0.1`, is asked for as a phrase.
SEPARATORS = r'\s\0",;:/|!?()\[\]、。—'
POSSESSIVE = r"(?i)['\u2019]s\b"


def indexed(text: str) -> str:
    return re.sub(f"[{CJK}]", r" \g<0> ", unicodedata.normalize("NFKC", text))


def expression(query: str) -> str:
    """Any of its words. Each is quoted, so nothing in a query is an operator."""
    phrases, text = [], re.sub(POSSESSIVE, "", unicodedata.normalize("NFKC", query))
    for run, word in re.findall(rf"([{CJK}]+)|([^{SEPARATORS}{CJK}]+)", text):
        phrases += [" ".join(pair) for pair in pairwise(run)] or [run or word]
    return " OR ".join(f'"{phrase}"' for phrase in dict.fromkeys(phrases)) or '""'
