"""Which encoding a text file has, of those that editors, spreadsheets and Windows' own programs write."""

import codecs

_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # It begins as UTF-16's does.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def encoding_of(data: bytes) -> str:
    """Libraries that guess among all code pages misread short tables, so this knows only one of them."""
    for mark, encoding in _BY_MARK.items():
        if data.startswith(mark):
            return encoding
    # A log may have a stray byte, or be cut in a letter. In a code page, hardly any letter is valid UTF-8.
    valid = data.decode(errors="ignore")
    letters, stray = len(valid) - len(valid.encode("ascii", "ignore")), len(data) - len(valid.encode())
    return "utf-8" if letters >= stray else "cp1252"
