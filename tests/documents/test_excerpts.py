from hypothesis import given
from hypothesis import strategies as st

from affreview.documents.excerpts import excerpt

SENTENCES = [f"Dr. Lee said thing {n} at 3 p.m. on day {n}{'.!?'[n % 3]}" for n in range(12)]


@given(st.integers(1, 500), st.integers(0, 11), st.sampled_from([" ", "\n", "\n\n"]))
def test_only_whole_sentences_are_kept_with_the_first_the_marked_and_the_last(length, marked, gap):
    short = excerpt(gap.join(SENTENCES), length, [f"thing {marked} at"])
    kept = [sentence for sentence in SENTENCES if sentence in short]
    assert short.replace("[…]", "").split() == " ".join(kept).split()
    assert {SENTENCES[0], SENTENCES[marked], SENTENCES[-1]} <= set(kept)
    assert len(kept) <= 3 or len("".join(kept)) <= length
    assert ("[…]" in short) == (kept != SENTENCES)


def test_bold_words_and_list_numbers_stay_with_their_sentence():
    text = "1. **Stop. Think.** Then act (ref. A1). More follows. 最後です。終わり。"
    assert excerpt(text, 10) == "1. **Stop. Think.** Then act (ref. A1). […] 終わり。"
