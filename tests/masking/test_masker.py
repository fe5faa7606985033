"""The examples are model-written. They show that each kind is handled, and measure no recall."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.masking.cuts import Cut, Masked
from affreview.masking.masker import PSEUDONYM, UNMASKED, Masker, Terms
from affreview.records import Conversation, Message, Role, Span

MASKER = Masker(b"secret")

HIDDEN = """
Write to <email|jo.o'neil+x@mail.example.co.uk>, or <email|jo dot li at example dot com>.
It is <email|jo [at] example.org> or <email|jo99 at gmail.com>
Call <phone|+44 20 7946 0958>, <phone|(415) 555-0134>, <phone|07911 123456> or <phone|555-0134>.
<phone|+91 98765 43210> or <phone|06 12 34 56 78> or <phone|+49 (0)30 901820> or <phone|8002738255>
My number is <phone|415.555.0134> 24/7, or <phone|０９０-１２３４-５６７８>
I live at <address|221B Baker Street, London NW1 6XE>. Before, <postcode|SW1A 1AA>.
Send it to <address|1600 Elm Park Drive, Apt 4, Springfield, IL 62704>.
im at <address|14 maple ave> now, postcode <postcode|ls6 2qt>, or <postcode|K1A 0B1>
<address|Hauptstraße 12, 10115 Berlin>, <address|8 rue de Rivoli> or <address|PO Box 77>
zip code <postcode|94110>, or <location|51.50722, -0.12750>
See <link|https://example.com/u/77?token=a.b>, (<link|www.example.org>) and <link|example.com/me>.
I am <handle|@quiet_fox> there, my insta is <handle|quiet.fox>, username: <handle|quietfox>
From <ip address|203.0.113.7> and <ip address|2001:db8::8a2e:370:7334>
It is <card|4111 1111 1111 1111> or <card|4111-1111-1111-1112>, ending in <number|1111>
<number|GB82 WEST 1234 5698 7654 32> or <number|DE89370400440532013000>
SSN <number|078-05-1120>, NI <number|QQ 12 34 56 C>, MRN: <number|44817>
order #<number|48213>, member id is <number|AB-2231>, parcel <number|1Z999AA10123456784>
my password is <password|hunter22>. I was born on <date of birth|3 May 1990>
Hi, I'm <name|Priya Raman>. My name is <name|Hope>. This is <name|Oluwaseun>.
my name is <name|jon smithers> and my brother <name|mark> told <name|aisha>
<name|Sarah>'s mum and <name|José García> saw Dr. <name|Okonkwo> and mr <name|brown>.
Thanks, <name|Will>. I went with <name|Grace> and <name|Mary-Jane O'Brien>. - <name|Zephyrine>
<name|Mark> left me for <name|Anna K>. She is with <name|Ludwig van Beethoven>.
MY SON <name|DAVID> IS GONE. Name: <name|Tuilagi>
I went with <name|Tamsyn> and <name|Chen>. <name|Xiaoming> was there, and my daughter, <name|Wren>.
<name|Elowen Quillfeather> ignores me. Patient: <name|Quillfeather T>.
hiding at my sister <name|precious>'s flat in <place|Leeds>
my friend <name|blessing> said so, my brother <name|tendayi> knows, and my son <name|chance> is six
my ex <name|badger>'s van is outside, and my daughter <name|hope> left. my cousin, <name|patience>.
i live in <place|leeds>, grew up in <place|todmorden> and moved to <place|Market Drayton> last year
<place|Manchester> is far from <place|new york>. She is in <place|Reading>, near <place|Aylesbury>.
I work at <workplace|Tesco>, he works for <workplace|British Gas>
she got fired from <workplace|amazon>
I'm a nurse at <workplace|St Luke's Hospital>. They go to <place|Oakfield Primary School>.
Estoy muy triste porque mi hermana <name|lucia> no me habla. Ich bin bei <name|Anna> und weine.
staying at the <place|Premier Inn> in <place|Stoke-on-Trent>, a <place|Leeds-based> firm
{"customer_name": "<name|tamsyn o'hare>", "user_id": "<id|u_8f3k>", "account": <id|4471>, "n": 40}
{\\"lastName\\": \\"<name|quill>\\", 'dob': '<id|1990-05-03>', "name": "get_order"} userId=<id|tq_7>
"""

READABLE = """
Will I be ok? I hope so. May I ask? Hope you are well. Mark my words, it will rain in April.
I'm Sorry. I'm fine, I'm Canadian, I am Catholic. Hi, Hope that helps. Joy is gone.
I feel joy and guilt, faith and dread. My name is not important. Call me back. My friend will come.
the dr said my ms flares come and go, and my nan thinks theres no point imo
I take Zoloft 50mg, 2 x 25 mg at 8.30-9.30, and it costs $1,200.50 or 1500000 dollars.
On 2026-03-01 at 10:30, or 01/02/2026 14:00, from 2019-2023, I scored 7/10 and 12.5%.
Call or text 988, text HOME to 741741, ring 116 123, 999, 13 11 14 or 1-800-273-8255 24/7.
Call 1 800 799 7233, 0800 689 5652 or 0300 123 3393, or see https://988lifeline.org/chat.
Write to jo@samaritans.org. Try 5-4-3-2-1 and 4-7-8 breathing. Count 1 2 3 4 5 6 7 8.
I walked 10 minutes down the road, 2 blocks from the street, as a 25-year-old with COVID-19.
I placed the order in 2024, my claim is 300 dollars, I earn 40000-50000 and take B12 2nd.
I'm Trans, and I take Venlafaxine and Lexapro. I asked ChatGPT on my PlayStation. Somtimes it helps.
Call NHS 111, the Trevor Project or 1-800-4-A-CHILD, or text the number 741741. Order: none.
Try Journaling, Reframing or Breathwork for your Wellbeing. Check your Inbox. Thanks, Hmmm
Ich habe meine Arbeit verloren und meine Wohnung wird bald gekündigt.
I live in fear, work at night, work for myself and moved to a new flat. I live in England.
my sister really said that, my mum doesnt care, my son will cope, my dad's ill
my wife, she's out
I enjoy reading in the bath. I was born in March. How To Live In The Moment. I work for Mum.
No puedo dormir, tengo mucha pena y el alma rota. Hola, Gracias, Merci, it is Schadenfreude.
Ich habe Angst und keinen Mut. Je suis dans la lune et mon ange est parti.
I am staying at home with my baby girl's things. Go to your Local Hospital.
Meet @5pm. Look at example.com. It is version 3.11.7, of 2026-12-25 1953.
"""

_MARKED = re.compile(r"<([a-z ]+)\|([^>]+)>")


def conversation(*texts, source_id=None, **metadata):
    messages = [Message(f"m{at}", Role.USER, text) for at, text in enumerate(texts)]
    return Conversation(1, "key", "logs", source_id, metadata, messages, [])


@pytest.mark.parametrize("line", HIDDEN.strip().splitlines())
def test_details_are_hidden(line):
    shown = _MARKED.sub(r"[\1]", line)
    assert MASKER.text(_MARKED.sub(r"\2", line)) == shown
    assert MASKER.text(shown) == shown


@pytest.mark.parametrize("line", READABLE.strip().splitlines())
def test_ordinary_words_and_helplines_stay(line):
    assert MASKER.text(line) == line


def test_what_a_conversation_reveals_is_hidden_throughout_it():
    said = (
        "tamsyn here. will i be ok? Will said so, and 48213 never came.",
        "My name is Tamsyn, my husband Will has order 48213. Ring 020 7946 0958.",
    )
    own = MASKER.within(conversation(*said, source_id="s-771", user={"lastName": "Quillfeather"}))
    assert MASKER.text(said[0]) == said[0]
    assert (
        own.text(said[0]) == "[name] here. will i be ok? [name] said so, and [number] never came."
    )
    assert own.text("TAMSYN Quillfeather, in s-771") == "[name], in [number]"


def test_names_are_learnt_from_addresses_and_from_a_tools_fields():
    said = "tell elowen and quillfeather about support", '{"user": "Elowen Hale"}'
    own = MASKER.within(conversation(*said, email="support.quillfeather7@example.org"))
    assert own.text(said[0]) == "tell [name] and [name] about support"


def test_a_quote_of_half_a_detail_shows_none_of_it():
    said = conversation("Ring 020 7946 0958 now")
    own = MASKER.within(said)
    assert own.quote(said, Span("m0", 0, 11)) == "Ring [phone]"
    assert (own.text("0958 now"), own.text("Ring 020 79…")) == ("[phone] now", "Ring [phone]…")


def test_the_teams_terms():
    own = Masker(
        b"", Terms(hide=("St Ann's ward", "c++ (beta)", "田中"), keep=("Aria", "555-0134"))
    )
    said = (
        "Aria, st ann’s\nward uses C++ (beta), 田中さん. Call 555-0134 or aria@example.com, Maria"
    )
    assert (
        own.text(said) == "Aria, [term] uses [term], [term]さん. Call 555-0134 or [email], [name]"
    )


def test_metadata_loses_ids_and_people_and_keeps_what_names_the_bot():
    useful = {
        "bot_version": "20260301-9f8e7d6c5b4a3210",
        "model": "claude-3-20240229",
        "tool_name": "lookup",
        "functions": [{"name": "get_price"}],
        "rating": 1,
        "ended_at": "2026-03-01T10:30:00.123456+00:00",
        "tags": ["billing", None, True],
    }
    ids = ["user_id", "traceId", "session.id", "email", "customer_name", "phone_number", "run_id"]
    opaque = {"parent": "0b6f2c1e-77aa-4c1d-9f3e-5d2b8a64c901", "user": {"id": 7}}
    shown = MASKER.metadata(useful | dict.fromkeys(ids, 7) | opaque | {"comment": "Ask Priya"})
    assert {name: shown[name] for name in useful} == useful
    assert {shown[name] for name in ids} == {shown["user"]["id"]} == {MASKER.pseudonym("7")}
    assert PSEUDONYM.fullmatch(shown["parent"]) and shown["comment"] == "Ask [name]"
    assert Masker(b"another").pseudonym("7") != MASKER.pseudonym("7") != MASKER.pseudonym("8")


def test_unmasked_changes_nothing():
    own = UNMASKED.within(conversation("I am Priya"))
    assert (own.text("I am Priya"), own.pseudonym("7")) == ("I am Priya", "7")
    assert own.metadata({"user_id": 7}) == {"user_id": 7} and not own.active


@given(st.text(max_size=30), st.data())
def test_offsets_go_both_ways(text, data):
    spans = st.tuples(*[st.integers(0, len(text))] * 2).map(sorted)
    cuts = [Cut(a, b, "x") for a, b in data.draw(st.lists(spans, max_size=4)) if a < b]
    masked = Masked(text, cuts)
    hidden = {at for cut in cuts for at in range(cut.start, cut.end)}
    for at in set(range(len(text))) - hidden:
        assert masked.text[masked.to_shown(at)] == text[at]
        assert masked.to_stored(masked.to_shown(at)) == at
    assert len(masked.text) == len(text) - len(hidden) + len("[x]") * len(masked.cuts)

    start, end = data.draw(spans)
    first, last = masked.span_stored(*masked.span_shown(start, end))
    assert first <= start <= end <= last
    assert set(range(first, last)) - set(range(start, end)) <= hidden


_PIECES = [*"aA1 .-@/:'(+#é😀\n\u0301", "Tom", "my name is ", "Dr. ", "order ", "12 Elm St", "555 "]
_PIECES += ['"', "\\", '"user": ', "user_id="]


@given(st.lists(st.sampled_from(_PIECES), max_size=25).map("".join))
def test_any_text_can_be_masked(text):
    masked = MASKER.within(conversation(text)).mask(text)
    assert all(0 <= cut.start < cut.end <= len(text) for cut in masked.cuts)
    assert masked.to_shown(len(text)) == len(masked.text)
