"""Candidate surface forms of English lemmas. A model's lexicon stores only hashes of forms."""

import re
from collections.abc import Iterator

_FUNCTION_WORDS = """
a about above across after against all along also although am among an and another any anybody
anyone anything are around as at be because been before behind being below beneath beside between
beyond both but by can cannot could despite did do does doing done down during each either every
everybody everyone everything few for from had has have having he her here hers herself him himself
his how i if in inside into is it its itself may me might mine must my myself near neither no nobody
none nor not nothing of off oh on onto or ought our ours ourselves out outside over per shall she
should since so some somebody someone something such than that the their theirs them themselves then
there these they this those though through throughout till to toward towards under unless unlike
until up upon us via was we were what whatever when whenever where whereas wherever whether which
whichever while who whoever whom whose why will with within without would yes yet you your yours
yourself yourselves
"""
_CONTRACTIONS = """
ain't aren't can't couldn't didn't doesn't don't hadn't hasn't haven't he'd he'll he's here's how's
i'd i'll i'm i've isn't it'd it'll it's let's mustn't o'clock she'd she'll she's shouldn't that'll
that's there'll there's they'd they'll they're they've wasn't we'd we'll we're we've weren't what's
where's who'd who'll who's won't wouldn't you'd you'll you're you've
"""
_IRREGULAR_FORMS = """
arisen arose ate awoke beaten became began begun bent best better bit bitten bled blew blown bore
born borne bought bred broke broken brought built came caught children chose chosen clung crept
dealt drank drawn drew driven drove drunk dug dying eaten fallen fed feet fell felt fled flew flown
forbade forbidden forgave forgiven forgot forgotten fought found froze frozen gave geese given gone
got gotten grew grown halves heard held hid hidden hung kept knelt knew knives known laid lain led
left lent lit lives lost lying made meant men met mice mistaken overcame paid ran rang ridden risen
rode rose said sang sank sat saw seen sent shaken shelves shone shook shot shown slept slid sold
sought spent spoke spoken sprang spun stole stolen stood struck stuck stung sung sunk swam swept
swore sworn swung taken taught teeth thieves thought threw thrown told took tore torn undergone
understood undertaken underwent went wept withdrawn withdrew wives woke woken wolves women won wore
worn worse worst written wrote
"""
IRREGULAR_AND_STOP_WORDS = (_FUNCTION_WORDS + _CONTRACTIONS + _IRREGULAR_FORMS).split()

_CONSONANT_Y = re.compile(r"[^aeiou]y$")
_SHORT_SYLLABLE = re.compile(r"(?:[^aeiou]|qu)[aeiou][^aeiouwxy]$")
_MONOSYLLABLE = re.compile(r"(?:qu|[^aeiou])*[aeiou][^aeiou]")


def iter_inflections(lemma: str) -> Iterator[str]:
    """Yield the regular inflections of `lemma` for every part of speech."""
    if _CONSONANT_Y.search(lemma):
        yield from (lemma[:-1] + suffix for suffix in ("ies", "ied", "ier", "iest", "ying"))
        return
    if not (is_sibilant := lemma.endswith(("s", "x", "z", "ch", "sh"))):
        yield lemma + "s"
    if is_sibilant or lemma.endswith("o"):
        yield lemma + "es"
    stems = [lemma.removesuffix("e")]
    if _SHORT_SYLLABLE.search(lemma):
        stems = [lemma + lemma[-1]] + ([] if _MONOSYLLABLE.fullmatch(lemma) else stems)
    for stem in stems:
        yield from (stem + suffix for suffix in ("ed", "er", "est"))
        yield (lemma if lemma.endswith(("ee", "oe", "ye")) else stem) + "ing"
