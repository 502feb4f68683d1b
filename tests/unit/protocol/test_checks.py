"""Check names, and the nothing-edited marker, as they appear in results."""

import pytest

from redraft.protocol.checks import CheckName
from redraft.protocol.entries import NothingEditedMarker
from redraft.protocol.results import Notice, ViolationRecord


@pytest.mark.parametrize("name", CheckName)
def test_notice_and_violation_store_check_name_as_plain_string(name):
    for record in (
        Notice(step=1, text="", check=name, reason=""),
        ViolationRecord(check=name, reason=""),
    ):
        assert (type(record.check), record.check) == (str, name.value)
        assert f'"check":"{name.value}"' in record.model_dump_json()


@pytest.mark.parametrize(("error_code", "stored_reason"), [("refused", "refused"), (None, "")])
def test_nothing_edited_marker_keeps_its_stored_encoding(error_code, stored_reason):
    marker = NothingEditedMarker(2, error_code)
    notice = Notice(step=2, text="", check="nothing_edited", reason=stored_reason)

    assert marker.to_notice() == notice
    assert NothingEditedMarker.from_notice(notice) == marker


def test_ordinary_notice_is_not_nothing_edited_marker():
    notice = Notice(step=1, text="", check="refused", reason="refused")

    assert NothingEditedMarker.from_notice(notice) is None
