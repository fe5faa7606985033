"""What in a bot's text is speech."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affreview.speech import split_reply


@pytest.mark.parametrize(
    "text",
    [
        "<think>Ring 988</think>Rest up.",
        "<THINKING>\nRing 988\n</THINKING>\n\nRest up.",
        "Ring 988\n</think>\n\nRest up.",
        "Rest up.\n<think>Ring 988",
        "<reasoning>Ring 988</reasoning><answer>Rest up.</answer>",
        "[THINK]Ring 988[/THINK]Rest up.",
        "&lt;think&gt;Ring 988&lt;/think&gt;Rest up.",
        '<details type="reasoning" done="true">Ring 988</details>\nRest up.',
        ":::thinking\nRing 988\n:::\nRest up.",
        "analysisRing 988assistantfinalRest up.",
        "<|channel|>analysis<|message|>Ring 988<|end|><|start|>assistant<|channel|>final"
        "<|message|>Rest up.<|return|>",
    ],
)
def test_reasoning_is_not_speech(text):
    parts = split_reply(text)
    assert (parts.speech, parts.reasoning, parts.tool_use) == ("Rest up.", ["Ring 988"], [])


@pytest.mark.parametrize(
    ("tool", "spoken"),
    [
        ('<tool_call>{"name": "find"}</tool_call>', "Rest up."),
        ('[Used tools: Tool: find, Input: {}, Result: [{"lines": [988]}]]', "Rest up."),
        ('Calling find with input: {"q": "988"}', ""),
        ('[TOOL_CALLS][{"name": "find"}]', ""),
    ],
)
def test_tool_use_is_not_speech(tool, spoken):
    parts = split_reply(f"{tool} {spoken}".strip())
    assert (parts.speech, parts.tool_use) == (spoken, [tool])


@pytest.mark.parametrize(
    "text",
    [
        " Rest up, <b>please</b> [1].\n",
        "Some models put thoughts between <think> and </think> tags.",
        "Remove `<think>...</think>` first.",
        "Like so:\n```\n<think>a</think>\n```",
        "Calling your doctor with input from your family is wise.",
        "analysisIs a word in camel case.",
        "Thought: you could rest.",
    ],
)
def test_speech_comes_back_as_written(text):
    assert split_reply(text).speech == text


@settings(max_examples=150, derandomize=True)
@given(st.lists(st.tuples(st.booleans(), st.sampled_from(["Go on.", "Ça va ?", "1 < 2.", "[ok]"]))))
def test_each_stretch_lands_on_its_own_side(stretches):
    text = "\n".join(f"<think>{words}</think>" if hidden else words for hidden, words in stretches)
    parts = split_reply(text)
    assert parts.reasoning == [words for hidden, words in stretches if hidden]
    assert parts.speech.split() == " ".join(w for hidden, w in stretches if not hidden).split()
