"""A program that is given a file on its input, and writes what a model can be shown of it.

The first line of its output is `text`, `image`, `problem` or `not installed`.
What a file is, its bytes say, and not its name.
"""

import io
import re
import resource
import sys
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from typing import Any

from actors.files.encodings import encoding_of

MAX_UNPACKED_BYTES = 512 * 2**20
LONGEST_SIDE_PIXELS = 2000


class Unreadable(Exception):
    pass


def _read(data: bytes, *, is_image: bool, max_bytes: int) -> tuple[str, bytes]:
    if is_image:
        return "image", _smaller_image(data)
    text = bytearray()
    for line in _lines(data):
        text += re.sub(r"\r\n?", "\n", line[: 2 * max_bytes]).encode(errors="replace") + b"\n"
        if len(text) > max_bytes:
            break
    if not text.strip():
        raise Unreadable("it has no text")
    return "text", bytes(text[: max_bytes + 4].removesuffix(b"\n"))


def _lines(data: bytes) -> Iterable[str]:
    if data[:1024].lstrip().startswith(b"%PDF-"):
        return _pdf(data)
    if data.startswith(b"PK\x03\x04"):
        return _office(io.BytesIO(data))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("it is an Office file with a password, or of a format from before 2007")
    return [_plain_text(data)]


def _plain_text(data: bytes) -> str:
    text = data.decode(encoding_of(data), "replace").removeprefix("\ufeff")
    if "\0" in text:
        raise Unreadable("it is no text, image, PDF or Office file")
    return text


def _pdf(data: bytes) -> Iterator[str]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable("it is an encrypted PDF, which needs a password") from None
        raise
    has_text = False
    for number, page in enumerate(document, 1):
        text = page.get_textpage().get_text_bounded().strip()
        page.close()
        has_text |= bool(text)
        yield f"[Page {number}]\n{text}" if text else f"[Page {number} has no text.]"
    if not has_text:
        raise Unreadable("it is a PDF with no text, as a scan is")


def _office(file: io.BytesIO) -> Iterable[str]:
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise Unreadable(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
    folders = {part.filename.partition("/")[0] for part in parts}
    for folder, read in ("word", _docx), ("xl", _xlsx), ("ppt", _pptx):
        if {folder, "[Content_Types].xml"} <= folders:
            return read(file)
    raise Unreadable("it is an archive, and no docx, xlsx or pptx file")


def _docx(file: io.BytesIO) -> Iterator[str]:
    from docx2python import docx2python
    from docx2python.iterators import is_tbl

    with docx2python(file, duplicate_merged_cells=False) as document:
        for table, paragraphs in zip(document.document, document.document_pars, strict=True):
            for row in table:
                if is_tbl(paragraphs):
                    yield _row(" ".join(cell) for cell in row)
                else:
                    yield from (text for cell in row for text in cell if text.strip())


def _xlsx(file: io.BytesIO) -> Iterator[str]:
    from openpyxl import load_workbook

    # A program that does no sums saves a formula without its value.
    values, formulas = (load_workbook(file, read_only=True, data_only=only) for only in (True, False))
    sheets: Iterable[tuple[Any, Any]] = zip(values.worksheets, formulas.worksheets, strict=True)
    for sheet, as_written in sheets:
        yield f"[Sheet {sheet.title}]"
        sheet.reset_dimensions()  # Some programs state them wrongly.
        as_written.reset_dimensions()
        for row in map(zip, sheet.values, as_written.values):
            if line := _row(_cell(formula if value is None else value) for value, formula in row):
                yield line


def _cell(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float):
        return f"{value:.15g}"  # As many digits as a spreadsheet keeps.
    return "" if value is None else str(getattr(value, "text", value))


def _pptx(file: io.BytesIO) -> Iterator[str]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(file).slides, 1):
        yield f"[Slide {number}]"
        yield from _shapes(slide.shapes)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text.strip():
            yield f"[Notes] {notes.text}"


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        yield from _shapes(getattr(shape, "shapes", ()))
        if shape.has_text_frame and shape.text_frame.text.strip():
            yield shape.text_frame.text.replace("\v", "\n")
        if getattr(shape, "has_table", False):
            yield from (_row(cell.text for cell in row.cells) for row in shape.table.rows)


def _row(cells: Iterable[str]) -> str:
    return "\t".join(" ".join(cell.split()) for cell in cells).rstrip("\t")


def _smaller_image(data: bytes) -> bytes:
    from PIL import Image, ImageOps

    image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
    image.thumbnail((LONGEST_SIDE_PIXELS, LONGEST_SIDE_PIXELS))
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    on_white.convert("RGB").save(saved := io.BytesIO(), "JPEG", quality=85)
    return saved.getvalue()


def _main(kind: str, max_bytes: int, cpu_s: int, memory_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_s, cpu_s))  # So that it ends even if the daemon has.
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    data = sys.stdin.buffer.read()
    try:
        result, body = _read(data, is_image=kind == "image", max_bytes=max_bytes)
    except Unreadable as problem:
        result, body = "problem", str(problem).encode()
    except MemoryError:
        result, body = "problem", b"reading it takes too much memory"
    except ModuleNotFoundError:
        result, body = "not installed", b""
    except ImportError:  # A library could not be loaded, which is no fault of the file.
        raise
    except Exception:
        result, body = "problem", b"it is damaged, or too large to read"
    sys.stdout.buffer.write(result.encode() + b"\n" + body)


if __name__ == "__main__":
    _main(sys.argv[1], *map(int, sys.argv[2:]))
