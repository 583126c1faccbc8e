"""What a model is shown of a file.

The samples were written by other programs than those that read them: the docx and the pptx by pandoc, the
xlsx and the PDF by LibreOffice, and the encrypted PDF by qpdf.
"""

import io
import os
import zipfile
from pathlib import Path

import PIL.Image
import pytest

from actors.files import reading, worker
from actors.files.names import media_type_of, safe_name
from actors.files.storage import in_one_piece, new_file, write_file
from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from gateway.files.attaching import fair_share

SAMPLES = Path(__file__).with_name("samples")
TABLE = "town;sum\r\nTromsø;1,20 €\r\n"


def sample(name):
    return (SAMPLES / name).read_bytes()


def text_in(data, max_bytes=1000):
    return worker._read(data, is_image=False, max_bytes=max_bytes)[1].decode()


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def zipped(name, claimed_size=0):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
        archive.getinfo(name).file_size = claimed_size
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", [TABLE, "£1,£2\r\n", "ø", "\x1b[31merror\x1b[0m — once\r\n"])
def test_text_reads_as_it_was_typed(text, encoding):
    assert text_in(text.encode(encoding)) == text.replace("\r\n", "\n")


def test_a_stray_byte_or_a_cut_letter_spoils_nothing_else():
    assert text_in("Tromsø, Málaga".encode() + b"\xff" + "ø".encode()[:1]) == "Tromsø, Málaga\ufffd\ufffd"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("report.pdf", ["[Page 1]\nTromsø sold the most."]),
        ("report.docx", ["Sales report\n", "2)\tSecond point\ntown\tsum\nTromsø\t41\n", "Before returns."]),
        ("sales.xlsx", ["[Sheet sales]\n", "Tromsø\t41\t2030-01-02\t0.3\nMálaga\t\t2030-01-03\nall\t41"]),
        ("slides.pptx", ["the most.\n[Notes] Pause here.\n[Slide 2]\nSums\ntown\tsum\nTromsø\t41"]),
    ],
)
def test_a_document_keeps_its_order_and_its_tables(name, expected):
    text = text_in(sample(name))
    assert [piece for piece in expected if piece not in text] == []


@pytest.mark.parametrize(
    ("problem", "data"),
    {
        "needs a password": sample("encrypted.pdf"),
        "as a scan is": saved(PIL.Image.new("1", (9, 9)), "PDF"),
        "unpacks to more": zipped("word/document.xml", 2**30),
        "an archive": zipped("notes.txt"),
        "before 2007": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "it is no text": b"\x7fELF\x02\x01\x01\x00",
        "has no text": b" \r\n",
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(problem, data):
    with pytest.raises(worker.Unreadable, match=problem):
        text_in(data)


@pytest.fixture
async def store(tmp_path):
    async with open_store(StoreSettings(url=f"sqlite:///{tmp_path}/store.db")) as store:
        yield store


@pytest.fixture
async def read(store):
    async def read(data):
        file = await write_file(store, new_file("acme"), "", "name", in_one_piece(data))
        return await reading.Readers(store).read("acme", file)

    return read


async def test_a_missing_extra_is_named_and_the_file_is_read_once_it_is_there(store, tmp_path, monkeypatch):
    file = await write_file(store, new_file("acme"), "", "a.pdf", in_one_piece(sample("report.pdf")))
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pypdfium2'] = None")
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        assert "the extra 'documents'" in (await reading.Readers(store).read("acme", file)).problem
    assert "sold the most" in (await reading.Readers(store).read("acme", file)).text


async def test_a_large_photo_is_scaled_down_and_turned_upright(read):
    photo = PIL.Image.frombytes("L", (2400, 1600), os.urandom(2400 * 1600))
    (exif := photo.getexif())[PIL.Image.ExifTags.Base.Orientation] = 6
    shown = (await read(saved(photo, "JPEG", quality=100, exif=exif))).image
    assert PIL.Image.open(io.BytesIO(shown)).size == (1333, 2000) and len(shown) < reading.MAX_IMAGE_BYTES


async def test_a_worker_that_fails_or_passes_a_bound_gives_a_notice(read, monkeypatch):
    assert "damaged" in (await read(sample("report.pdf")[:999])).problem
    with monkeypatch.context() as patch:
        patch.setattr(reading, "MAX_MEMORY_BYTES", 2**20)
        assert "memory" in (await read(b"text " * 2**20)).problem
    monkeypatch.setattr(reading, "TIMEOUT_S", 0)
    assert "too much time" in (await read(b"text")).problem


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\Users\\ada\\sales.csv", "sales.csv"),
        ("..", "file"),
        ("", "file"),
        ("a\r\nb\0\u202egpj.exe", "a__b__gpj.exe"),
        ("å" * 300 + ".csv", "å" * 98 + ".csv"),
        # The dot below would be sorted to the front, and join the letter, if the middle were read.
        pytest.param(
            "b" + "\u0346" * 2000 + "\u0323" + "\u0346" * 2000 + ".csv",
            "b" + "\u0346" * 97 + ".csv",
            id="accents",
        ),
    ],
)
def test_a_name_is_made_safe(given, name):
    assert safe_name(given) == name


def test_a_media_type_is_one_that_a_header_can_hold():
    assert media_type_of("a.csv", "text/x\r\nset-cookie: a") == "text/csv"
    assert media_type_of("a", "Text/Plain; charset=utf-8") == "text/plain"


def test_small_files_stay_whole_and_large_ones_share_the_rest():
    assert (fair_share([10, 500, 900], 610), fair_share([10, 20], 610)) == (300, 20)
