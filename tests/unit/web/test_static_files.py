"""The page's JavaScript agrees with the protocol."""

import re
from pathlib import Path
from typing import get_args

import redraft.web
from redraft.protocol.errors import ErrorCode
from redraft.protocol.reports import WaitReason


def test_page_has_a_message_for_every_error_code_and_wait_reason():
    source = Path(redraft.web.__file__).with_name("static").joinpath("lib/causes.js").read_text()
    codes_with_messages = re.findall(r"^  (\w+): ", source, re.MULTILINE)

    assert sorted(codes_with_messages) == sorted([*get_args(ErrorCode), *get_args(WaitReason)])
