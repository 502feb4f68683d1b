"""A redaction is completed and checked on the whole output, not only on the model's passages."""

import json
import re
import tomllib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.protocol.errors import JobError
from tests.support.editing import FunctionModel, run_edit_job

SENTENCE = "Please thank Ida Novak (ida@example.org, +1 415 555 0134) for the report."
REDACTED_SENTENCE = "Please thank [NAME] ([EMAIL], [PHONE]) for the report."
PLACEHOLDERS = {
    "Ida Novak": "[NAME]",
    "Tom Becker": "[NAME]",
    "José Müller": "[NAME]",
    "Will Price": "[NAME]",
    "王小明": "[NAME]",
    "ida@example.org": "[EMAIL]",
    "+1 415 555 0134": "[PHONE]",
}


def redact_passage(passage):
    for personal_data, placeholder in PLACEHOLDERS.items():
        passage = passage.replace(personal_data, placeholder)
    return passage


async def run_redaction(text, format="markdown", model=redact_passage, **request):
    return await run_edit_job(text, format, model, ["redact"], **request)


@pytest.mark.parametrize(
    ("hidden_text", "expected"),
    [
        ("<!-- Ida Novak -->", "<!-- [NAME] -->"),
        ("<!-- Ida Novaks Bericht -->", "<!-- [NAME] Bericht -->"),
        ("<pre>NOVAK, IDA</pre>", "<pre>[NAME], [NAME]</pre>"),
        ('<meta name="author" content="Ida&nbsp;Novak">', '<meta name="author" content="[NAME]">'),
        ("```\nowner = userIdaNovak\n```", "```\nowner = user[NAME]\n```"),
        ('```\nprint("Hi\\nIda")\n```', '```\nprint("Hi\\n[NAME]")\n```'),
        ("```\ncd /home/inovak /srv/novak\n```", "```\ncd /home/[NAME] /srv/[NAME]\n```"),
        ("![](people/ida-novak.png)", "![](people/[NAME].png)"),
        ("[a]: https://example.com/?to=IDA%40example.org", "[a]: https://example.com/?to=[EMAIL]"),
        ("[a]: https://wa.me/14155550134", "[a]: https://wa.me/[PHONE]"),
        ("```\n2026-06-02 (415) 555-0134\n```", "```\n2026-06-02 [PHONE]\n```"),
        ("[Ida Novak's page]: /about", "[NAME's page]: /about"),
    ],
)
async def test_removed_data_is_replaced_in_any_spelling(hidden_text, expected):
    result = await run_redaction(f"{SENTENCE}\n\n{hidden_text}\n")

    assert (result.text, result.doubts) == (f"{REDACTED_SENTENCE}\n\n{expected}\n", [])


@pytest.mark.parametrize(
    "hidden_text",
    ["Jos&eacute; M&#252;ller", "Jos%C3%A9%20M%C3%BCller", "jose-mueller", "JOSE_MULLER"],
)
async def test_name_with_accents_or_escapes_is_replaced(hidden_text):
    result = await run_redaction(f"<p>Ask José Müller today.</p><!--{hidden_text}-->", "html")

    assert result.text == "<p>Ask [NAME] today.</p><!--[NAME]-->"


async def test_name_in_a_script_without_spaces_is_replaced():
    result = await run_redaction("<p>请把报告发给王小明。</p><!-- 王小明 -->", "html")

    assert result.text == "<p>请把报告发给[NAME]。</p><!-- [NAME] -->"


@pytest.mark.parametrize(
    ("sentence", "removed_text", "hidden_text"),
    [
        ("Передайте отчёт {} до пятницы.", "Ивану Петрову", "Иван Петров"),
        ("Отчёт написал {} в пятницу.", "Иван Петров", "ivan-petrov"),
        ("Proszę przekazać raport {} do piątku.", "Annie Kowalskiej", "Anna Kowalska"),
        ("Das ist {} Bericht über das Jahr.", "Ida Novaks", "Ida Novak"),
        ("Ask {} about the report.", "Łukasz Wałęsa", "lukasz-walesa"),
        ("Ask {} about the report.", "Işıl Yılmaz", "IŞIL YILMAZ"),
        ("Ask {} about the report.", "Sean O'Brien", "Sean O'Brien"),
        ("Ask {} about the report.", "Sean O'Brien", "sean-obrien"),
        ("Ask {} about the report.", "J. Li", "J. Li"),
        ("Ask {} about the report.", "Wei He", "Wei He"),
        ("資料は{}さんに送ってください。", "山田太郎", "山田 太郎"),
        ("資料は{}に送ってください。", "山田太郎さん", "山田太郎"),
        ("보고서를 {}에게 보내 주세요.", "김민수님", "김민수"),
        ("กรุณาส่งรายงานให้คุณ{} วันนี้", "สมชาย ใจดี", "สมชาย ใจดี"),
    ],
)
async def test_name_is_replaced_in_another_form(sentence, removed_text, hidden_text):
    result = await run_redaction(
        f"{sentence.format(removed_text)}\n\n<!-- {hidden_text} -->",
        model=lambda passage: passage.replace(removed_text, "[NAME]"),
    )

    assert result.text == f"{sentence.format('[NAME]')}\n\n<!-- [NAME] -->"


async def test_dictionary_words_that_share_stems_with_a_name_are_unchanged_with_a_doubt():
    result = await run_redaction(
        "Ask Will Price today.\n\n<!-- Willow Prices -->\n\nWe will print it."
    )

    assert result.text == "Ask [NAME] today.\n\n<!-- Willow Prices -->\n\nWe will print it."
    assert [doubt.text for doubt in result.doubts] == ["Willow Prices"]


async def test_dictionary_word_that_is_replaced_outside_a_sentence_is_a_doubt():
    result = await run_redaction(
        "Ask Will Price today.\n\n| Item | Price |\n|---|---|\n| Tea | 3 |"
    )

    assert [doubt.text for doubt in result.doubts] == ["Item | [NAME]"]


@pytest.mark.parametrize(
    ("removed_text", "hidden_text"),
    [
        ("1-800-555-0199", "8005550199"),
        ("8 (916) 123-45-67", "+79161234567"),
        ("415-555-0134 ext. 12", "4155550134"),
        ("4155550134x12", "415-555-0134"),
        ("0044 20 7946 0018", "020 7946 0018"),
        ("０９０－１２３４－５６７８", "09012345678"),
        ("415-555-0134 / 415-555-0199", "4155550199"),
        ("415-555-0134/415-555-0199", "4155550199"),
    ],
)
async def test_phone_number_is_replaced_in_another_form(removed_text, hidden_text):
    result = await run_redaction(
        f"The desk is on {removed_text} all day.\n\n<!-- {hidden_text} -->",
        model=lambda passage: passage.replace(removed_text, "[PHONE]"),
    )

    assert result.text == "The desk is on [PHONE] all day.\n\n<!-- [PHONE] -->"


@pytest.mark.parametrize(
    ("text", "doubted_text"),
    [
        ("Order 415-555-0134 has shipped.", "415-555-0134"),
        ("Invoice no. 030 1234567 is due.", "030 1234567"),
        ("Your iPhone 4820193355 is ready.", "4820193355"),
        ("The headphone 4820193355 is back.", "4820193355"),
        ("Call at 0900-1700 on weekdays.", "0900-1700"),
        ("Run `git clone git@github.com:acme/app.git` first.", "git@github.com"),
        ("Use <https://abc@errors.example.com/5> for it.", "abc@errors.example.com"),
    ],
)
async def test_contact_like_text_with_another_label_is_a_doubt(text, doubted_text):
    result = await run_redaction(text)

    assert (result.text, [doubt.text for doubt in result.doubts]) == (text, [doubted_text])


@pytest.mark.parametrize(
    "text",
    [
        "Please call 4155550134.",
        "Order at 415-555-0134.",
        "Telephone: 5550134",
        "`homePhone=5550134`",
    ],
)
async def test_labelled_phone_number_fails_with_a_hint_about_keep(text):
    with pytest.raises(JobError, match=r"phone number remains, at line 1.*list it in keep"):
        await run_redaction(text)


async def test_keep_covers_every_spelling_of_a_contact_but_no_adjacent_number():
    keep = ["+1 212 555 0187", "Help@Example.org"]
    text = "Ring [+1 212 555 0187](tel:+12125550187) or +1 212 555 0187 24 hours a day.\n\n"
    text += "Write to [Help@Example.org](mailto:help@example.org)."
    result = await run_redaction(text, keep=keep)

    assert (result.text, result.doubts) == (text, [])
    with pytest.raises(JobError, match="a phone number remains, at line 1, column 19"):
        await run_redaction("Ring 212-555-0187 212-555-0188 today.", keep=keep)


@pytest.mark.parametrize("format", ["markdown", "html"])
async def test_yaml_front_matter_keeps_its_structure(format):
    header = 'author: Ida Novak\nteam: [Ida, "Ida Novak", ops]\nphone: 4155550134\nweight: 3'
    result = await run_redaction(f"---\n{header}\n---\n\n{SENTENCE}\n", format)

    assert yaml.safe_load(result.text.split("---")[1]) == {
        "author": "[NAME]",
        "team": ["[NAME]", "[NAME]", "ops"],
        "phone": "[PHONE]",
        "weight": 3,
    }


@pytest.mark.parametrize("format", ["markdown", "html"])
async def test_toml_front_matter_keeps_its_structure(format):
    result = await run_redaction(
        f'+++\nauthor = "Ida Novak"\nphone = 4155550134\n+++\n\n{SENTENCE}\n', format
    )

    assert tomllib.loads(result.text.split("+++")[1]) == {"author": "[NAME]", "phone": "[PHONE]"}


async def test_json_keys_stay_distinct_and_a_numeric_phone_becomes_a_string():
    record = {"Ida Novak": 1, "Tom Becker": 2, "id": 14155550134, "a": SENTENCE, "b": "Tom Becker"}
    result = await run_redaction(json.dumps(record), "json")

    assert json.loads(result.text) == {
        "[NAME]": 1,
        "[NAME_2]": 2,
        "id": "[PHONE]",
        "a": REDACTED_SENTENCE,
        "b": "[NAME]",
    }


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        (
            "csv",
            "first,last,note\nIda,Novak,Ask Ida Novak today\n",
            "first,last,note\n[NAME],[NAME],Ask [NAME] today\n",
        ),
        (
            "po",
            '# By Ida Novak\nmsgid "Ask Ida "\n"Novak"\nmsgstr "Frag Ida Novak heute"\n',
            '# By [NAME]\nmsgid "Ask [NAME]"\nmsgstr "Frag [NAME] heute"\n',
        ),
        (
            "vtt",
            "WEBVTT\n\nNOTE Ida Novak\n\n00:01.000 --> 00:02.000\n<v Ida>I am Ida Novak.\n",
            "WEBVTT\n\nNOTE [NAME]\n\n00:01.000 --> 00:02.000\n<v [NAME]>I am [NAME].\n",
        ),
    ],
)
async def test_removed_data_is_replaced_outside_the_entries(format, text, expected):
    result = await run_redaction(text, format, fields=["note"] if format == "csv" else None)

    assert result.text == expected


async def test_name_that_the_model_missed_in_a_sentence_is_replaced_with_a_doubt():
    result = await run_redaction("Ask Ida Novak today.\n\nThen thank Ida for it.")

    assert result.text == "Ask [NAME] today.\n\nThen thank [NAME] for it."
    assert [(doubt.check, doubt.text) for doubt in result.doubts] == [
        ("contacts", "thank [NAME] for")
    ]


async def test_dictionary_words_and_syntax_that_resemble_a_name_are_not_replaced():
    suffix = f'Will you pay? I will.\n\n```\n{{"price": 3}} <Price> {"A1b" * 20}+Price/Qq\n```\n'
    result = await run_redaction(f"Ask Will Price today.\n\n{suffix}")

    assert result.text == f"Ask [NAME] today.\n\n{suffix}"
    assert [doubt.text for doubt in result.doubts] == ["Will", "price"]


async def test_title_that_the_model_removed_with_a_name_is_unchanged_elsewhere():
    text = "Ask Dr Ida Novak today.\n\n<!-- Dr Who -->"
    result = await run_redaction(
        text, model=lambda passage: passage.replace("Dr Ida Novak", "[NAME]")
    )

    assert result.text == "Ask [NAME] today.\n\n<!-- Dr Who -->"


@pytest.mark.parametrize("words", ["She", "her", "the night manager"])
async def test_pronoun_or_a_description_that_the_model_replaced_is_unchanged_elsewhere(words):
    hidden_text = f"<!-- {words} -->"
    result = await run_redaction(
        f"They said: {words} is on leave today.\n\n{hidden_text}",
        model=lambda passage: passage.replace(words, "[NAME]"),
    )

    assert result.text == f"They said: [NAME] is on leave today.\n\n{hidden_text}"


async def test_name_in_lower_case_is_replaced_everywhere():
    result = await run_redaction(
        "hi, this is ida novak again\n\n<!-- Novak -->",
        model=lambda passage: passage.replace("ida novak", "[NAME]"),
    )

    assert result.text == "hi, this is [NAME] again\n\n<!-- [NAME] -->"


async def test_name_that_was_removed_without_a_placeholder_is_replaced_too():
    text = "Please send the report to Ida Novak today.\n\n<!-- Ida Novak -->"
    result = await run_redaction(
        text, model=lambda passage: passage.replace("Ida Novak", "the client")
    )

    assert result.text.endswith("<!-- [NAME] -->")


@pytest.mark.parametrize(
    ("format", "text", "location"),
    [
        ("markdown", "Hello.\n\n```\ntom@example.org\n```", "line 4, column 1"),
        ("markdown", "Hello.\n\nWrite to tom@example.org today.", "line 3, column 10"),
        ("markdown", "Hello `tom@example.org` there.", "line 1, column 8"),
        ("html", "<p>Hello.</p>\n<a href='tel:5551234567'></a>", "line 2, column 14"),
        ("html", "<p>Hello.</p><!--&#116;om&#64;example.org-->", "line 1, column 18"),
        ("json", '{"a": "Hello.",\n"phone": 2079460018}', "line 2, column 10"),
        ("json", '{"a": "Ring (212) 555-0187 today."}', "a"),
        ("csv", "note,b\nHello.,+44 20 7946 0018\n", "line 2, column 8"),
        ("markdown", "+++\nIda = 1\n+++\n\nAsk Ida Novak.", "line 2, column 1"),
    ],
)
async def test_remaining_contact_fails_the_job_with_its_location(format, text, location):
    fields = ["note"] if format == "csv" else None
    with pytest.raises(JobError, match=f"contacts check: .*, at {location}(;|$)") as error_info:
        await run_redaction(text, format, fields=fields)

    assert not re.search(r"tom@|Ida|\d{4}", str(error_info.value))
    assert [violation.place for violation in error_info.value.breaches] == [location]


async def test_error_for_an_unedited_sentence_has_its_location():
    def change_amount(passage):
        return passage.replace("40", "50")

    with pytest.raises(JobError, match=r"numbers check: .*, at line 3, column 1;"):
        await run_redaction("Hello there.\n\nIt costs 40 euros.", model=change_amount)


async def test_partial_result_lists_remaining_contacts():
    result = await run_redaction(f"{SENTENCE}\n\n<!-- tom@example.org, Ida -->", partial=True)

    assert result.text == f"{REDACTED_SENTENCE}\n\n<!-- tom@example.org, [NAME] -->"
    assert [(notice.text, notice.place) for notice in result.unedited] == [
        ("tom@example.org", "line 3, column 6")
    ]


@pytest.mark.parametrize(
    "number",
    [
        "4820193355",
        "112-3456789-1234567",
        "9400 1000 0000 0000 0000 00",
        "7489 2374 8923",
        "0123 4567 8901",
        "1Z 999 AA1 01 2345 6784",
        "DE89 3704 0044 0532 0130 00",
        "GB29 NWBK 6016 1331 9268 19",
        "NL91 ABNA 0417 1643 00",
        "978-3-16-148410-0",
    ],
)
async def test_other_long_number_causes_no_retry_and_keep_removes_its_doubt(number):
    text, model = f"Your order {number} has been shipped.", FunctionModel()
    result = await run_redaction(text, model=model)

    assert (result.text, result.unedited, len(model.calls)) == (text, [], 1)
    assert all("may be a phone number" in doubt.reason for doubt in result.doubts)
    assert (await run_redaction(text, keep=[number])).doubts == []


@pytest.mark.parametrize(
    ("contact", "placeholder"),
    [
        ("sean.o'brien@example.org", "[EMAIL]"),
        ("415.5550134", "[PHONE]"),
        ("612 345 000", "[PHONE]"),
    ],
)
async def test_contact_with_an_apostrophe_or_an_amount_format_is_detected(contact, placeholder):
    text = f"Use the desk phone: {contact} today.\n\n<!-- {contact} -->"
    result = await run_redaction(text, model=lambda passage: passage.replace(contact, placeholder))

    assert result.text == text.replace(contact, placeholder)
    with pytest.raises(JobError, match="remains"):
        await run_redaction(text)


async def test_bare_number_is_a_doubt():
    (doubt,) = (await run_redaction("Your order 4820193355 has been shipped.")).doubts

    assert (doubt.text, doubt.place) == ("4820193355", "line 1, column 12")


@pytest.mark.parametrize(
    "number",
    ["+49 30 123456", "020 7946 0018", "(212) 555-0187", "06 12 34 56 78", "090-1234-5678"],
)
async def test_phone_number_fails_the_job_unless_it_is_in_keep(number):
    text = f"The desk is on {number} all day."
    with pytest.raises(JobError, match="a phone number remains"):
        await run_redaction(text)

    assert (await run_redaction(text, keep=[number])).text == text


async def test_keep_protects_an_address_and_a_term_that_contains_a_removed_name():
    suffix = "Write to help@example.org.\n\n`Novak Labs` `logo@2x.png` `react@18.2.0`"
    result = await run_redaction(
        f"Ask Ida Novak.\n\n{suffix}", keep=["help@example.org", "Novak Labs"]
    )

    assert (result.text, result.doubts) == (f"Ask [NAME].\n\n{suffix}", [])


async def test_notice_does_not_quote_a_removed_key():
    record = {"a": "Ask Ida Novak today.", "Ida Novak": "Order 4820193355 is late."}
    result = await run_redaction(json.dumps(record), "json")

    assert [doubt.place for doubt in result.doubts] == ["[NAME]"]


async def test_rules_are_checked_on_the_completed_text():
    text = "Ask Ida Novak.\n\nThank Ida, Ida and Ida."
    with pytest.raises(JobError, match="over the limit of 40"):
        await run_redaction(text, rules={"max_chars": 40})


SPELLINGS = ["Ida Novak", "Novak", "ida.novak", "IDA@example.org", "415-555-0134", "4155550134"]
CONTAINERS = ["<!-- {} -->", "`{}`", "```\n{}\n```", "<pre>{}</pre>", '<meta content="{}">']


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(CONTAINERS), st.sampled_from(SPELLINGS)), max_size=6))
async def test_no_removed_data_remains_in_any_combination_of_hidden_parts(parts):
    blocks = [container.format(spelling) for container, spelling in parts]
    result = await run_redaction("\n\n".join([*blocks[:3], SENTENCE, *blocks[3:]]))

    assert not re.search("ida|novak|555", result.model_dump_json(), re.IGNORECASE)
