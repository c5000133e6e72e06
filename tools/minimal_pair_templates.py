"""The word lists and templates of minimal_pairs.py.

An entry of a word list has its forms separated by `/`, and `_` for a space. In a template,
`<list1.2>` is form 2 of the template's entry 1 from that list, and both indices default to 0.
`[a|b]` is `a` in the grammatical sentence and `b` in the other. In Korean, `+을` is the right
allomorph of the particle, and `!을` the wrong one.
"""


def _inflect_nouns(nouns):
    return " ".join(f"{noun}/{noun}s" for noun in nouns.split())


def _inflect_verbs(verbs):
    """Give each regular verb its base, third-person, past, past participle and -ing forms."""
    stems = {verb: verb.removesuffix("e") for verb in verbs.split()}
    return " ".join(f"{verb}/{verb}s/{s}ed/{s}ed/{s}ing" for verb, s in stems.items())


_ENGLISH_WORDS = {
    "person": _inflect_nouns(
        "teacher doctor student dancer senator driver lawyer guest pilot customer cashier patient "
        "farmer neighbor girl boy painter tourist nurse banker cousin soldier waiter librarian"
    )
    + " man/men woman/women child/children gentleman/gentlemen lady/ladies actress/actresses",
    "thing": _inflect_nouns(
        "book chair ladder painting bicycle window carpet bottle report jacket lamp basket truck "
        "mirror ticket blanket plate drawing fence pencil"
    )
    + " knife/knives shelf/shelves box/boxes dish/dishes",
    "name": "Alice/herself/she Laura/herself/she Peter/himself/he Daniel/himself/he "
    "Helen/herself/she Nancy/herself/she Martin/himself/he Roger/himself/he Diana/herself/she "
    "Carol/herself/she Steven/himself/he Bruce/himself/he",
    "adjective": "old new small large strange famous quiet ordinary important dirty nice awful",
    "preposition": "near behind beside with from outside",
    "modal": "can will should might could would must may",
    "social": _inflect_verbs(
        "admire visit help praise annoy blame respect describe insult hate trust ignore scare "
        "defend love disturb question remember confuse greet"
    ),
    "handle": _inflect_verbs(
        "clean lift repair move examine paint need own borrow notice want inspect damage use"
    ),
    "irregular": "take/takes/took/taken/taking see/sees/saw/seen/seeing "
    "break/breaks/broke/broken/breaking steal/steals/stole/stolen/stealing "
    "hide/hides/hid/hidden/hiding choose/chooses/chose/chosen/choosing "
    "throw/throws/threw/thrown/throwing forget/forgets/forgot/forgotten/forgetting "
    "draw/draws/drew/drawn/drawing shake/shakes/shook/shaken/shaking",
    "regularized": "bought/buyed found/finded took/taked brought/bringed sold/selled kept/keeped "
    "held/holded made/maked lost/losed threw/throwed caught/catched stole/stealed",
    "intransitive": _inflect_verbs(
        "laugh arrive smile wait complain disappear hesitate cough listen talk succeed sneeze "
        "remain shout"
    ),
}
_ENGLISH_TEMPLATES = {
    "subject and verb": (
        "the <person> [<social.1>|<social>] <name>.",
        "the <person.1> [<social>|<social.1>] <name>.",
        "<name> [<handle.1>|<handle>] the <thing>.",
        "some <adjective> <person.1> [have|has] <intransitive.3>.",
        "the [<person>|<person.1>] <intransitive.1>.",
        "the [<person.1>|<person>] were <handle.4> a <thing>.",
        "the <thing> [isn't|aren't] <adjective>.",
        "[does|do] the <person> <social> <name>?",
    ),
    "subject and verb, at a distance": (
        "the <person> <preposition> the <thing.1> [<intransitive.1>|<intransitive>].",
        "the <person.1> <preposition> the <thing> [<social>|<social.1>] <name>.",
        "the <person.1> who <social.2> the <person1> [are|is] <intransitive.4>.",
        "the <person> that <handle.2> the <thing.1> [has|have] <intransitive.3>.",
    ),
    "determiner and noun": (
        "<name> <handle.2> this [<thing>|<thing.1>].",
        "<name> <handle.2> those [<thing.1>|<thing>].",
        "the <person> <modal> <social> [these|this] <person1.1>.",
        "the <person.1> <handle> [that|those] <thing>.",
        "<name> is <handle.4> these <adjective> [<thing.1>|<thing>].",
        "<name> has <social.3> [this|these] <adjective> <person>.",
        "[every|many] <person> <handle.2> the <thing>.",
    ),
    "reflexive": (
        "<name> <social.2> [<name.1>|themselves].",
        "the <person.1> <modal> <social> [themselves|<name.1>].",
        "<name.2> <social.1> [<name.1>|myself].",
        "<name> said that [<name.2>|<name.1>] <handle.2> the <thing>.",
    ),
    "auxiliary and verb form": (
        "<name> didn't [<irregular>|<irregular.2>] the <thing>.",
        "the <person> <modal> [<social>|<social.1>] <name>.",
        "the <person.1> have [<handle.3>|<handle>] the <thing>.",
        "<name> is [<handle.4>|<handle>] the <thing.1>.",
        "the <person> wants to [<social>|<social.2>] <name>.",
        "<name> [has|does] <intransitive.3>.",
    ),
    "irregular form": (
        "<name> [<irregular.2>|<irregular.3>] the <thing>.",
        "the <person> had [<irregular.3>|<irregular.2>] some <thing.1>.",
        "the [<irregular.3>|<irregular.2>] <thing> was <adjective>.",
        "the <person.1> [<regularized>|<regularized.1>] the <thing>.",
    ),
    "argument structure": (
        "the <person> [<social.2>|<intransitive.2>] <name>.",
        "the <person.1> <modal> [<intransitive>|<social>].",
        "<name> was [<social.3>|<intransitive.3>] by the <person>.",
        "the <person> has [<intransitive.3>|<handle.3>].",
        "<name> knows [who|that] the <person> <social.2>.",
        "<name> knows [that|what] the <person> <handle.2> the <thing>.",
    ),
    "word order": (
        "<name> <handle.2> the [<adjective> <thing>|<thing> <adjective>].",
        "the <person> [<modal> not|not <modal>] <intransitive>.",
        "which <thing> [did <name> <handle>|<name> did <handle>]?",
        "the <person.1> [<social.2> <name>|<name> <social.2>].",
        "[whose <thing> did <name> <handle>|whose did <name> <handle> <thing>]?",
    ),
}

_KOREAN_WORDS = {
    "person": "학생 친구 선생님 의사 동생 어머니 경찰 기자 직원 아이 남편 가수 손님 배우 시민 작가",
    "place": "학교 병원 회사 시장 도시 공원 바다 식당 교회 도서관",
    # An object, and its verb's stem, past, infinitive and past adnominal forms.
    "action": "밥/먹/먹었/먹어/먹은 책/읽/읽었/읽어/읽은 편지/쓰/썼/써/쓴 영화/보/봤/봐/본 "
    "문/열/열었/열어/연 노래/부르/불렀/불러/부른 옷/입/입었/입어/입은 커피/마시/마셨/마셔/마신 "
    "사진/찍/찍었/찍어/찍은 의자/만들/만들었/만들어/만든 돈/찾/찾았/찾아/찾은 차/팔/팔았/팔아/판",
    "motion": "갔 왔 도착했 들어갔 돌아왔 다녀왔",
    # The adnominal and the adverbial form.
    "adjective": "착한/착하게 젊은/젊게 예쁜/예쁘게 바쁜/바쁘게 친절한/친절하게 유명한/유명하게",
    "ending": "다 습니다 어요 어 지요 네요",
}
_KOREAN_TEMPLATES = {
    "allomorph": (
        "<person>[+이|!이] <action>+을 <action.2><ending>.",
        "<person>+은 <action>[+을|!을] <action.2><ending>.",
        "<person>[+과|!과] <person1>+이 <place>에 <motion><ending>.",
        "<person>[+은|!은] <place>+으로 <motion><ending>.",
    ),
    "particle and predicate": (
        "<person>+이 <action>[+을|에게] <action.2><ending>.",
        "<person>+이 <action>[+을|+이] <action.2><ending>.",
        "<person>[+이|+을] <place>에 <motion><ending>.",
        "<person>+은 <place>[에|의] <motion><ending>.",
        "<person>+은 <person1>[+이|+을] 되었<ending>.",
    ),
    "ending": (
        "<person>+은 <action>+을 [<action.1>고|<action.3>] 싶었<ending>.",
        "<person>+은 <action>+을 [<action.1>지|<action.1>고] 않았<ending>.",
        "<person>+이 <action>+을 [<action.3>|<action.1>지] 주었<ending>.",
        "<action>+을 [<action.4>|<action.1>고] 적이 있<ending>.",
        "[<adjective>|<adjective.1>] <person>+이 <place>에 <motion><ending>.",
        "<person>+이 <action>+을 [<action.2><ending>|<action.4>].",
    ),
    "word order": (
        "<person>+은 <action>+을 [안 <action.2><ending>|<action.2><ending> 안].",
        "[<adjective> <person>+이|<person>+이 <adjective>] <motion><ending>.",
        "<person>+은 <action>+을 [<action.1>고 있었<ending>|있었<ending> <action.1>고].",
    ),
}

WORD_LISTS = {"en": _ENGLISH_WORDS, "ko": _KOREAN_WORDS}
TEMPLATES = {"en": _ENGLISH_TEMPLATES, "ko": _KOREAN_TEMPLATES}
