"""Floor plans, and tables of positions as spreadsheets save them."""

import base64
import io

import pytest
from PIL import Image

from ilstream.errors import InputError
from ilstream.reports.survey.floor_plan import read_floor_plan


@pytest.fixture
def read(tmp_path):
    def read_plan(table, width_m=None, encoding="utf-8"):
        Image.new("RGB", (2000, 1000)).save(tmp_path / "plan.png")
        (tmp_path / "seats.csv").write_bytes(table.encode(encoding))
        return read_floor_plan(tmp_path / "plan.png", tmp_path / "seats.csv", width_m)

    return read_plan


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("position,x,y\nBühne 1,1500,250\n", {}),
        ("Bühne 1,1500,250", {}),
        ("Town hall\r\n\r\nNr;Name;X (px);Y (px)\r\n7;bühne_01.wav;1 500,0;250,0\r\n;;;\r\n", {}),
        ("sep=;\nx;y;seat\n1500 px;250 px;Bühne1\nMeasured on Monday;;\n", {}),
        ("Seat\tY %\tX %\n1\t25\t75\n", {"encoding": "utf-16"}),
        ('"position","x","y"\n"Bühne 1","75%","25%"\n', {"encoding": "utf-8-sig"}),
        ("seat;x;y;note\n1;1500;250;Tür\nTotal;9000;9000;\n", {"encoding": "cp1252"}),
        ("position,x [m],y [m]\nBühne 1,15,2.5\nBühne 2,,\n", {"width_m": 20}),
    ],
)
def test_each_form_of_the_table_gives_the_same_point(read, table, options):
    assert read(table, **options).get_point("Bühne 1 stipa") == pytest.approx((0.75, 0.25))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "no header with x and y"),
        ("seat,x,y\n", "no positions"),
        ("seat,x,y\na,2100,5\n", "line 2: '2100' is outside the picture"),
        ("seat,x,y\na,1o0,5\n", "line 2: '1o0' is not a coordinate"),
        ("seat,x,y\na,100,\n", "line 2: '' is not a coordinate"),
        ("seat;x;y\na;1.500;250\n", "ambiguous"),
        ("seat,x,y\na,100,5,250,5\n", "decimal commas"),
        ("seat,x,y\na,3,4\nb,12,9\n", "--plan-width"),
        ("seat,x (m),y (m)\na,3,4\n", "--plan-width"),
        ("seat,x,y\na,300,400\nA,500,400\n", "second point"),
        ("x" * 1_000_001, "over 1000 kB"),
    ],
    ids=range(11),
)
def test_an_invalid_table_is_refused_with_the_cause(read, table, cause):
    with pytest.raises(InputError, match=cause):
        read(table)


def test_a_table_that_matches_no_recording_is_refused(read):
    with pytest.raises(InputError, match=r"'stage'.*'seat1'"):
        read("seat,x,y\nstage,300,400\n").check_positions(["seat1"])


def test_a_photograph_is_turned_upright_and_loses_its_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "private description"  # the orientation: a quarter turn
    Image.new("RGB", (400, 200)).save(tmp_path / "plan.jpg", exif=exif)
    (tmp_path / "seats.csv").write_text("seat,x,y\na,100,300\n")
    plan = read_floor_plan(tmp_path / "plan.jpg", tmp_path / "seats.csv")
    content = base64.b64decode(plan.data_url.partition(",")[2])
    assert Image.open(io.BytesIO(content)).size == (200, 400)
    assert b"private" not in content
    assert plan.get_point("a") == (0.5, 0.75)


def test_a_plan_that_is_no_picture_is_refused(tmp_path):
    (tmp_path / "plan.pdf").write_text("%PDF-1.7")
    with pytest.raises(InputError, match="as a PNG or JPEG"):
        read_floor_plan(tmp_path / "plan.pdf", tmp_path / "seats.csv")
