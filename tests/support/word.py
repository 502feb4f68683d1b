"""Builds Word files, and parses them without any of redraft's code."""

from io import BytesIO
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from lxml import etree

TRANSITIONAL = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
STRICT = "http://purl.oclc.org/ooxml/wordprocessingml/main"
_SCHEMAS_URI = "http://schemas.openxmlformats.org"
_RELATIONSHIPS_URI = f"{_SCHEMAS_URI}/officeDocument/2006/relationships"
_NAMESPACE_DECLARATIONS = (
    f'xmlns:r="{_RELATIONSHIPS_URI}" xmlns:m="{_SCHEMAS_URI}/officeDocument/2006/math" '
    f'xmlns:mc="{_SCHEMAS_URI}/markup-compatibility/2006" '
    f'xmlns:a="{_SCHEMAS_URI}/drawingml/2006/main" '
    f'xmlns:wp="{_SCHEMAS_URI}/drawingml/2006/wordprocessingDrawing" '
    'xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape" '
    'xmlns:v="urn:schemas-microsoft-com:vml"'
)
BOLD, ITALIC = "<w:b/>", "<w:i/>"


def build_docx(body, *, link="https://example.com/", namespace=TRANSITIONAL, **parts):
    """Return a .docx whose `w:body` contains the XML `body`.

    Each of `parts` is the inner XML of another part, such as `footnotes` or `header1`. A part's
    name is also its relationship id, and "link" is the relationship id of the URL `link`.
    """
    parts = {"document": f"<w:body>{body}</w:body>", **parts}
    content_types, members = "", {}
    relationships = (
        f'<Relationship Id="link" Type="{_RELATIONSHIPS_URI}/hyperlink" Target="{link}" '
        'TargetMode="External"/>'
    )
    for name, xml in parts.items():
        kind = name.rstrip("0123456789")
        root_name = {"header": "hdr", "footer": "ftr"}.get(kind, kind)
        members[f"word/{name}.xml"] = (
            f'<w:{root_name} xmlns:w="{namespace}" {_NAMESPACE_DECLARATIONS}>{xml}</w:{root_name}>'
        )
        if kind == "document":
            kind = "document.main"
        else:
            relationships += (
                f'<Relationship Id="{name}" Type="{_RELATIONSHIPS_URI}/{kind}" '
                f'Target="{name}.xml"/>'
            )
        content_types += (
            f'<Override PartName="/word/{name}.xml" ContentType="application/'
            f'vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml"/>'
        )
    relationships_template = (
        f'<Relationships xmlns="{_SCHEMAS_URI}/package/2006/relationships">{{}}</Relationships>'
    )
    return zip_members(
        {
            "[Content_Types].xml": (
                f'<Types xmlns="{_SCHEMAS_URI}/package/2006/content-types">'
                '<Default Extension="rels" '
                'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
                f"{content_types}</Types>"
            ),
            "_rels/.rels": relationships_template.format(
                f'<Relationship Id="a" Type="{_RELATIONSHIPS_URI}/officeDocument" '
                'Target="word/document.xml"/>'
            ),
            "word/_rels/document.xml.rels": relationships_template.format(relationships),
            **members,
        }
    )


def build_plain_docx(*texts):
    """Return a .docx with one unformatted paragraph for each of `texts`."""
    return build_docx("".join(build_paragraph(build_text_run(text)) for text in texts))


def zip_members(members, compression_method=ZIP_DEFLATED):
    output = BytesIO()
    with ZipFile(output, "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name, (2020, 1, 2, 3, 4, 6)), content, compression_method)
    return output.getvalue()


def unzip_members(content):
    with ZipFile(BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def build_paragraph(*content, style=None):
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{properties}{''.join(content)}</w:p>"


def build_text_run(text, properties=""):
    return build_run(f'<w:t xml:space="preserve">{escape(text)}</w:t>', properties)


def build_run(content, properties=""):
    properties_element = f"<w:rPr>{properties}</w:rPr>" if properties else ""
    return f"<w:r>{properties_element}{content}</w:r>"


def build_tracked_change(kind, change_id, *content, author="Ann"):
    """Return a tracked change around `content`. `kind` is its element name, such as "ins"."""
    inner_xml = "".join(content)
    if kind == "del":
        inner_xml = inner_xml.replace("<w:t ", "<w:delText ").replace("</w:t>", "</w:delText>")
    attributes = f'w:id="{change_id}" w:author="{author}" w:date="2020-01-01T00:00:00Z"'
    return f"<w:{kind} {attributes}>{inner_xml}</w:{kind}>"


def build_field_char(kind):
    return build_run(f'<w:fldChar w:fldCharType="{kind}"/>')


def build_field_start(code):
    return (
        build_field_char("begin")
        + build_run(f"<w:instrText>{escape(code)}</w:instrText>")
        + build_field_char("separate")
    )


def build_field(code, *result_runs):
    return build_field_start(code) + "".join(result_runs) + build_field_char("end")


def build_hyperlink(text):
    link_properties = '<w:color w:val="0000FF"/><w:u w:val="single"/>'
    return f'<w:hyperlink r:id="link">{build_text_run(text, link_properties)}</w:hyperlink>'


def build_content_control(content, properties=""):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def build_table(*rows):
    cells = ("".join(f"<w:tc>{cell}</w:tc>" for cell in row) for row in rows)
    grid = '<w:gridCol w:w="3000"/>' * len(rows[0])
    inner_xml = "".join(f"<w:tr>{row}</w:tr>" for row in cells)
    return f"<w:tbl><w:tblPr/><w:tblGrid>{grid}</w:tblGrid>{inner_xml}</w:tbl>"


def build_text_box(content, fallback=None):
    """Return a run with a DrawingML text box, and a VML copy that has `fallback` or `content`."""
    extent = 'cx="2500000" cy="500000"'
    return build_run(
        '<mc:AlternateContent><mc:Choice Requires="wps"><w:drawing>'
        f"<wp:inline><wp:extent {extent}/>"
        '<wp:docPr id="1" name="Box"/><a:graphic><a:graphicData uri="http://schemas.microsoft.com'
        '/office/word/2010/wordprocessingShape"><wps:wsp><wps:cNvSpPr txBox="1"/><wps:spPr><a:xfrm>'
        f'<a:off x="0" y="0"/><a:ext {extent}/></a:xfrm><a:prstGeom prst="rect"/></wps:spPr>'
        f"<wps:txbx><w:txbxContent>{content}</w:txbxContent></wps:txbx><wps:bodyPr/></wps:wsp>"
        "</a:graphicData></a:graphic></wp:inline></w:drawing></mc:Choice><mc:Fallback><w:pict>"
        f"<v:shape><v:textbox><w:txbxContent>{fallback or content}</w:txbxContent></v:textbox>"
        "</v:shape></w:pict></mc:Fallback></mc:AlternateContent>"
    )


def resolve_changes(content, *, accept):
    """Return the file with redraft's changes accepted or rejected. Other changes are kept."""
    members = unzip_members(content)
    for name, root in _parse_parts(content).items():
        for element in list(root.iter("{*}ins", "{*}del")):
            if _get_attributes(element).get("author") != "redraft":
                continue
            parent = element.getparent()
            if _get_local_name(element) == ("ins" if accept else "del"):  # Keep the content.
                if not accept:
                    for text in element.iter("{*}delText"):
                        text.tag = text.tag.replace("delText", "t")
                for child in list(element):
                    element.addprevious(child)
            parent.remove(element)
            while _get_local_name(parent) in ("ins", "moveTo") and not len(parent):
                empty_change, parent = parent, parent.getparent()
                parent.remove(empty_change)
        members[name] = etree.tostring(root)
    return zip_members(members)


def flatten_docx(content):
    """Return the file's content in a canonical form that is independent of run boundaries."""
    parts = {name: list(_flatten_element(root, ())) for name, root in _parse_parts(content).items()}
    return {**unzip_members(content), **parts}


def render_redline(content, part="word/document.xml"):
    """Return each paragraph with [-deletions-], [+insertions+] and <Author: other changes>."""

    def render_element(element):
        name, author = _get_local_name(element), _get_attributes(element).get("author")
        is_text = name in ("t", "delText")
        text = (element.text or "") if is_text else "".join(map(render_element, element))
        if author == "redraft":
            return f"[+{text}+]" if name == "ins" else f"[-{text}-]"
        if author and name != "rPrChange":
            return f"<{author}: {text}>"
        return f"({text})" if name in ("hyperlink", "oMath") else text

    return [render_element(paragraph) for paragraph in _parse_parts(content)[part].iter("{*}p")]


def get_change_ids(content):
    """Return the `w:id` of every tracked change, bookmark and comment."""
    names = ("ins", "del", "moveTo", "moveFrom", "rPrChange", "bookmarkStart", "comment")
    return [
        _get_attributes(element)["id"]
        for root in _parse_parts(content).values()
        for element in root.iter(*(f"{{*}}{name}" for name in names))
    ]


def _flatten_element(element, context):
    """Yield each character and element with `context`, the runs and insertions that enclose it."""
    name, attributes = _get_local_name(element), _get_attributes(element)
    if name in ("ins", "moveTo", "rPrChange"):
        attributes.pop("id")  # Each part of a split change has a different id.
    if name in ("ins", "moveTo") and len(element):
        for child in element:
            yield from _flatten_element(child, (*context, name, attributes))
    elif name == "r":
        properties = [
            item for child in element.iterchildren("{*}rPr") for item in _flatten_element(child, ())
        ]
        for child in element:
            if _get_local_name(child) != "rPr":
                yield from _flatten_element(child, (*context, attributes, properties))
    elif name in ("t", "delText"):
        yield from ((character, name, context) for character in element.text or "")
    else:
        yield name, attributes, (element.text or "").strip(), context
        for child in element:
            yield from _flatten_element(child, context)
        yield f"/{name}"


def _parse_parts(content):
    """Return the root of each WordprocessingML part except the styles, by member name."""
    return {
        name: etree.fromstring(xml)
        for name, xml in unzip_members(content).items()
        if name.startswith("word/") and name.endswith(".xml") and "styles" not in name
    }


def _get_local_name(element):
    return element.tag.rpartition("}")[2]


def _get_attributes(element):
    """Return the attributes by local name."""
    return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
