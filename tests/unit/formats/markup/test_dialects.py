"""The detection of prose in each markup format and dialect."""

import pytest

from tests.support.editing import FunctionModel, fix_typos, run_step

# In each sample, `teh` is prose that must be corrected. `TEH` marks a `teh` that must not change.
MARKDOWN_SAMPLES = {
    "CommonMark": (
        "# teh\n\nteh one\n===\n\n- teh item\n\n  ```py\n  TEH = 1\n  ```\n\n> teh quote\n>"
        " teh rest\n\n"
        '    TEH code\n\n![teh alt](TEH.png "teh title") <http://TEH.b>\n\n'
        '[TEH]: /TEH "teh title"\n'
    ),
    "embedded HTML": (
        "<div>\n\n    <p>teh prose</p>\n\n</div>\n\n<pre>TEH\n\n    TEH</pre>\n\n<!-- TEH\n\n"
        "TEH -->\nteh"
    ),
    "code after HTML": "<details>\n<summary>teh more</summary>\n\n    TEH code\n\n</details>",
    "tags mentioned in prose": "Open with <pre> and\n\nteh rest,\n\nthen </pre> ends it.",
    "GFM": (
        "| teh a | `TEH` |\n|---|---|\n| teh \\| b | ~~teh~~ |\n\n- [x] teh[^TEH]\n\n"
        "[^TEH]: teh a\n\n    teh b\n\n> [!NOTE]\n> teh c"
    ),
    "MDX": (
        "import {\n  TEH,\n} from './TEH';\nexport const a = () => {\n\n  TEH();\n};\n\n"
        "import teh data\n\n"
        '<Card\n  title="teh card"\n  on={() => TEH > 1}\n  icon="TEH"\n>\n'
        "        teh body {TEH}\n\n"
        "        ~~~\n        TEH\n\n        TEH\n        ~~~\n</Card>\n\n{/* TEH\n\nTEH */}"
    ),
    "MkDocs": (
        '??? TEH "teh title"\n\n    === "teh tab"\n\n        teh text ++ctrl+TEH++ :TEH-icon:\n\n'
        '        ```\n        TEH\n        ```\n\n            TEH code\n\n--8<-- "TEH"\n\n'
        "[teh](a){ .TEH } ==teh mark==\n\n::: TEH.module\n    options:\n      TEH: true\n"
    ),
    "nested in a list": (
        "1. teh\n\n    !!! TEH\n\n        teh a\n\n        ```\n        TEH\n\n        TEH\n"
        "        ```\n"
    ),
    "nested in a quote": "> !!! TEH\n>\n>     teh a\n>\n>     ```\n>     TEH\n>     ```\n",
    "Docusaurus": (
        ":::TEH[teh title]\nteh a\n:::\n\n## teh head {#TEH}\n\n:::TEH teh title\n\nteh\n\n:::"
    ),
    "VitePress": (
        "::: TEH teh title\nteh {{ TEH }}\n:::\n\n<<< @/TEH.js{2}\n\n<script setup>\nTEH\n"
        "</script>\n[[TEH]]"
    ),
    "Hugo": (
        '+++\ntitle = "teh a"\nslug = "TEH"\n+++\n{{< TEH src="TEH" caption="teh b" >}}\n'
        "{{< highlight go >}}\nTEH\n\nTEH\n{{< /highlight >}}\n{{% TEH %}}\n"
        'teh [c]({{< ref "TEH" >}})\n{{% /TEH %}}'
    ),
    "Jekyll": (
        "---\ntitle: >\n  teh a\n  teh b\ntags: [TEH]\n---\n{% if TEH %}teh{% endif %}\n"
        "{: .TEH}\n{% raw %}\nTEH\n{% endraw %}"
    ),
    "Obsidian": (
        "> [!TEH]- teh a\n> teh [[TEH#TEH|teh b]] ![[TEH|TEH]] #TEH ^TEH\n\n%% TEH %%\n"
        "TEH:: teh $TEH^2$"
    ),
    "Quarto": (
        '::: {.TEH title="teh a"}\nteh [@TEH; @b] @TEH-fig\n:::\n\n```{r}\n#| TEH: 1\n```\n\n'
        "$$\nTEH\n$$ {#TEH}"
    ),
    "MyST": (
        "(TEH)=\n# teh\n\n````{note} teh title\n:class: TEH\n\nteh {TEH}`teh b <TEH>"
        "` {doc}`TEH`\n\n"
        "```py\nTEH\n```\n````\n\n:::{code-block} TEH\nTEH\n:::\n\n```{figure} TEH.png\n"
        ":alt: teh c\n\nteh d\n```"
    ),
    "a tag over two lines": (
        '<img src="a.png"\n  alt="teh"> Run `TEH` [teh](TEH).\n```\nTEH\n```\nteh'
    ),
    "blocks in mid-line": (
        "<details><pre>\nTEH\n\nTEH\n</pre></details>\n\n- $$\n  TEH\n\n  TEH\n  $$\n- teh"
    ),
    "named code blocks": (
        "{{<mermaid>}}\nTEH\n{{</mermaid>}}\n<CodeBlock>TEH</CodeBlock>\nteh [code]TEH[/code]"
    ),
    "LaTeX": "\\begin{align*}\nTEH &= 1\n\\end{align*}\nteh $TEH +\nTEH^2$",
    "modules": (
        'import TEH from "a"; // TEH\n\nexport type A = TEH;\n\nexport default TEH(A)\n\nteh'
    ),
    "code after a comment": "<!-- a -->\n    TEH x\n\nteh",
    "invalid link targets": "[teh]({{ site.url }}TEH) ![teh](TEH =100x200) [teh](my TEH file)",
    "nested front matter": "---\n\ntitle: teh\nlayout: TEH\nhero:\n  tagline: teh\n---\nteh",
    "MyST options": (
        "```{figure} TEH\n---\nname: TEH\n---\nteh\n```\n\n```{list-table}\n* - teh\n```"
    ),
    "messages": (
        "{TEH, plural, one {teh # {TEH}} other {{g, select, TEH {teh} other {teh}}}} %(TEH)s"
    ),
    "tokens": "teh --TEH TEH_x TEH.yml /TEH/a $TEH TEH=1 TEH() a\\TEH and/or teh",
    "thematic break": "---\n\nNote: teh rule.\n\n---\n\nEnd.",
}
HTML_SAMPLES = {
    "page": (
        "<!DOCTYPE TEH><title>teh a</title><style>TEH{}</style><P CLASS=TEH>teh <b>teh</b>"
        " <code>TEH</code>"
        "<input placeholder='teh b' name='TEH'><svg width=\"1\" /><p id=\"<!--\">"
        "teh `teh`<script>TEH</script>"
    ),
    "marked": (
        '<meta name="description" content="teh"><b translate="no">TEH</b>'
        '<input name="title" value="TEH">'
    ),
    "shortcodes": '[TEH id="TEH" title="teh a"]teh b[/TEH]<?php TEH ?><p>teh {{ TEH }}</p>',
}
PLAIN_SAMPLES = {
    "no Markdown": (
        "---\nteh: teh\n---\n\n    teh\n\n```\nteh\n```\n"
        "`teh` *teh* [teh](teh) {TEH} http://a.b/TEH"
    )
}
SAMPLES = [
    pytest.param(format, text, id=name)
    for format, samples in (
        ("markdown", MARKDOWN_SAMPLES),
        ("html", HTML_SAMPLES),
        ("plain", PLAIN_SAMPLES),
    )
    for name, text in samples.items()
]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("format", "sample"), SAMPLES)
async def test_only_prose_is_edited(format, sample, line_ending):
    sample = sample.replace("\n", line_ending)
    result = await run_step(sample.replace("TEH", "teh"), fix_typos, format=format)

    assert result.text == sample.replace("teh", "the").replace("TEH", "teh")
    assert not result.unedited


async def test_short_segments_share_one_call_without_markup():
    model = FunctionModel()
    await run_step(
        "{% if a %}\n# Title\n\n- [One](a)\n- Two `x`\n\n```\ncode\n```\n\nhttp://a.b\n", model
    )

    assert model.passages == ["Title\n\nOne\n\nTwo `x`"]


async def test_range_edit_uses_spans_of_whole_document():
    text = "- a\n\n    - teh b\n\n```\nteh = 1\n```\n"

    for line, expected in (("    - teh b\n", "    - the b\n"), ("teh = 1\n", "teh = 1\n")):
        text_range = (text.index(line), text.index(line) + len(line))
        for step, permits in (("proofread", ""), ("tidy it", "whole")):
            assert (await run_step(text, fix_typos, step, permits, text_range)).text == expected
