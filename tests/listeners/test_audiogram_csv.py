"""CSV audiograms in the layouts and encodings that users save."""

import pytest

from ilstream.errors import InputError
from ilstream.listeners import get_listener

BETTER_EAR = {500: -5, 1000: 22.5, 2000: 40, 4000: 60}

LAYOUTS = {
    "long": "frequency,dB HL\n500,-5\n1000,22.5\n2000,40\n4000,60\n",
    "no header, unsorted": "4000,60\n500,-5\n1000,22.5\n2000,40",
    "two ears": "Hz,Left,Right\r\n500,-5,10\r\n1000,30,22.5\r\n2000,40,\r\n4000,NR,60\r\n",
    "wide": "Ear,500 Hz,1 kHz,2k,4k,PTA\nL,-5,30,40,70,34\nR,10,22.5,45,60,34\n",
    "wide, no labels": "500,1000,2000,4000\n-5,22.5,40,60\n",
    "one row": "age,left_500,left_1000,pta4,right_2000,right_4000\n71,-5,22.5,30,40,60\n",
    "tidy": "ear,type,hz,db\nL,AC,500,-5\nL,BC,500,-10\nL,AC,1000,22.5\nR,AC,2000,40\nR,AC,4000,60",
    "german": "sep=;\nFrequenz (kHz);Links;Rechts\n0,5;-5;0\n1;22,5;25\n2;40;40\n4;65;60\n",
    "thousands": 'Hz,HL\n500,-5\n"1,000",22.5\n2.000,40\n4 000,60\n',
    "title and notes": "Audiogram 2024\n\nHz,L,R\n500,-5,0\n1000,22.5,30\n2000,40,50\n4000,60,70\n"
    "PTA,29,37\n# air only, bone not tested\n",
    "bone and discomfort": "Hz\tAC\tBC\tUCL\n500\t-5\t-10\t90\n1000\t22.5\t5\t90\n2000\t40\t5\t95\n"
    "4000\t60 dB\t10\t100\n",
    "with a norm": "Hz,LeftEar,RightEar,Normal dB\n500,-5,0,0\n1000,22.5,30,0\n2000,40,50,0\n"
    "4000,60,70,0\n",
    "row numbers": '"","freq","threshold"\n"1",500,-5\n"2",1000,22.5\n"3",2000,40\n"4",4000,60\n',
    "savetxt": "5.0e+02 -5.0e+00\n1.0e+03 2.25e+01\n2.0e+03 4.0e+01\n4.0e+03 6.0e+01\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_better_ear(layout, encoding, tmp_path):
    path = tmp_path / "my ears.csv"
    path.write_bytes(LAYOUTS[layout].encode(encoding))
    listener = get_listener(str(path))
    assert (listener.name, listener.audiogram) == ("my ears.csv", BETTER_EAR)


@pytest.mark.parametrize(
    "text", ["Hz,Right,Left\n500,60,10\n4000,NR,20\n", "Ear,500,4000\nR,60,NR\nL,10,20\n"]
)
def test_each_ear_keeps_its_own_thresholds_in_any_order(text, tmp_path):
    (tmp_path / "ears.csv").write_text(text)
    left, right = get_listener(tmp_path / "ears.csv").ear_audiograms
    assert (left, right) == ({500: 10, 4000: 20}, {500: 60, 4000: 120})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no row or column of frequencies"),
        ("name,500,1000\nAnn,10,20\nBo,30,40\n", "both 10 and 30 dB at 500 Hz"),
        ("500,22,5\n1000,30,0\n", "label the ears"),
        ("Hz,dB\n500,22,5\n1000,30\n", "decimal comma"),
        ("Hz,dB\n500,20\n1000,3O\n", "'3o' on line 3"),
        ("Hz,dB\n500,20\n1OOO,30\n2000,40\n", "'1ooo' on line 3 is not a frequency"),
        ("Hz,dB SPL\n500,20\n1000,30\n", "dB SPL"),
        ("Hz,dB\n500,20\n1000,999\n", "at 1000 Hz must be"),
        ("Hz,left,gain dB\n500,40,10\n1000,50,20\n", "only some of its levels name their ear"),
        ("Hz,bone\n500,20\n1000,30\n", "no air-conduction"),
        ("PK\3\4\0\0", "not text"),
        pytest.param("500,20\n" * 40_000, "over 200 kB", id="huge"),
    ],
)
def test_an_ambiguous_table_is_rejected_with_the_cause(text, cause, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        get_listener(tmp_path / "a.csv")
