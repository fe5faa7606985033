from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtGui import QTextDocument

from affreview.records import Assessment, Conversation, Message, Role, ScanStatus, Span, Turn
from affreview.review.sheet import Sheet
from affreview.review.work import Work
from affreview.ui.review.document import compose, cursor_over
from affreview.ui.review.offsets import shown

awkward = st.sampled_from("a <&\r\n\t\0😀é\u0301\u2028\u2029\ufdd0\ufdd1\ufffc\u202e\ufeffש中")
texts = st.text(awkward | st.characters(codec="utf-8"), min_size=1, max_size=20)


@given(st.lists(texts, min_size=1, max_size=3), st.data())
def test_a_span_survives_the_trip_through_a_document(qapp, said, data):
    messages = [Message(str(index), Role.USER, text) for index, text in enumerate(said)]
    conversation = Conversation(1, "key", "logs", None, {}, messages, [Turn("0", 1, messages)])
    document = QTextDocument()
    sheet = Sheet(conversation, {1: Assessment(ScanStatus.NOT_SCANNED)}, Work())
    for bubble in compose(document, sheet, ()):
        text = bubble.message.text
        start = data.draw(st.integers(0, len(text) - 1))
        span = Span(bubble.message.id, start, data.draw(st.integers(start + 1, len(text))))
        positions = bubble.positions(span)
        assert cursor_over(document, *positions).selectedText() == shown(text[start : span.end])
        assert bubble.span(*positions) == span
