"""An output and its record stay consistent wherever a write is interrupted."""

import errno
import os
from contextlib import suppress
from itertools import count

import pytest

from redraft.files.incremental.output_file import OutputFile
from redraft.files.incremental.record import OutputRecord
from redraft.protocol.errors import InvalidRequest


def write_output(path, text):
    OutputFile(path).write(text.encode(), OutputRecord(output=text), None)


def write_until_failure(path, text, failing_index, *, is_fatal):
    """Write while file system call `failing_index` fails, and return whether the call was made.

    With `is_fatal`, all later calls fail too, as after a crash.
    """
    call_indexes, failed_indexes = count(), []

    def inject_failure(function):
        def call_or_fail(*arguments, **options):
            index = next(call_indexes)
            if index == failing_index or (is_fatal and index > failing_index):
                failed_indexes.append(index)
                raise OSError(errno.ENOSPC, "No space left on device")
            return function(*arguments, **options)

        return call_or_fail

    with pytest.MonkeyPatch.context() as monkeypatch, suppress(OSError):
        for name in ("fsync", "replace", "unlink"):
            monkeypatch.setattr(os, name, inject_failure(getattr(os, name)))
        write_output(path, text)
    return bool(failed_indexes)


@pytest.mark.parametrize("is_corrected", [False, True])
@pytest.mark.parametrize("is_fatal", [False, True])
def test_the_record_describes_the_output_after_any_two_failures(tmp_path, is_fatal, is_corrected):
    for first_index in count():
        for second_index in count():
            directory = tmp_path / f"{first_index}-{second_index}"
            write_output(path := directory / "de.md", "first")
            has_first_failed = write_until_failure(path, "second", first_index, is_fatal=is_fatal)
            has_second_failed = write_until_failure(path, "third", second_index, is_fatal=is_fatal)
            generated_text = path.read_text()
            if is_corrected:
                path.write_text("a correction")

            assert OutputFile(path).record.output == generated_text

            write_output(path, "last")
            assert sorted(file.name for file in directory.iterdir()) == [".de.md.redraft", "de.md"]
            if not has_second_failed:
                break
        if not has_first_failed:
            break
    assert first_index >= 4


def test_a_concurrent_run_does_not_overwrite_the_record(tmp_path):
    write_output(path := tmp_path / "de.md", "first")
    stale_output_file = OutputFile(path)
    write_output(path, "second")

    with pytest.raises(InvalidRequest, match="was modified during the run"):
        stale_output_file.write(b"third", OutputRecord(output="third"), None)
    assert (path.read_text(), OutputFile(path).record.output) == ("second", "second")


def test_an_output_with_a_maximum_length_name_has_a_record(tmp_path):
    write_output(path := tmp_path / f"{'x' * 252}.md", "first")
    assert OutputFile(path).record.output == "first"


def test_record_has_the_file_mode_of_its_output(tmp_path):
    (path := tmp_path / "de.md").touch(0o600)
    write_output(path, "first")
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}
