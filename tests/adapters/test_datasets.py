import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from adapters import scan_bytes
from depthgate.errors import InputError
from depthgate.geometry.rigid import transform
from depthgate_adapters.datasets import find_scans, open_dataset
from depthgate_adapters.datasets.frgc_masks import roc_masks
from depthgate_adapters.datasets.truth import parse_lm2, parse_lm3

COLOUR = scan_bytes.picture(np.zeros((120, 150, 3), np.uint8))
DEPTH = scan_bytes.picture(np.full((4, 4), 900, np.uint16))
LM3 = (
    "3D landmarks\r\n*\r\n3 lines of free text\r\n\r\n4 landmarks:\r\nNose tip\r\n-10 15 46.25\r\n"
    "Left ear lobe\r\n0 0 0\r\nLeft mouth corner\r\n20 -15 41\r\nRight mouth corner\r\n-40 -15 33.5\r\n"
)
LM2 = "2D landmarks\r\n\r\n2 landmarks\r\n\r\nLabels:\r\nChin middle\r\nNose tip\r\n\r\nPlaces:\r\n55 115\r\n54 46\r\n"
CLEAN = "file,person,role,nose_u,nose_v\na/1.png,Zoë,gallery,1.5,2\nb/1.png,007,probe,,\n"


def labels(dataset):
    return [(e.path.name, e.person, e.role, e.condition) for e in dataset.entries]


def test_walking_skips_companions_but_not_damage(save, tmp_path):
    scans = {
        "a/2.png": DEPTH,
        "a/10.png": DEPTH,
        "a/cut.png": DEPTH[:20],
        "a/face-mask.png": DEPTH,
        "a/odd.png": COLOUR,
    }
    scans |= {"b/x.BNT": b"", "b/y.vvd": b""}
    others = {"a/2_color.png": COLOUR, "a/rgb/2.png": COLOUR, "b/x.png": COLOUR, "b/skin.png": COLOUR}
    others |= dict.fromkeys(["b/x.lm3", "b/x.vvd", "b/x.ppm", ".DS_Store", "a/._2.png", "__MACOSX/z.png"], b"x")
    for name, data in (scans | others).items():
        save(name, data)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert [path.relative_to(tmp_path).as_posix() for path in find_scans(tmp_path)] == list(scans)


def test_a_folder_per_person(save, tmp_path):
    for name in ("ann/2.ply", "ann/more/1.ply", "bo/1.wrl"):
        save(name)
    dataset = open_dataset(tmp_path)
    assert dataset.summary() == "folders: 2 people, 3 scans"
    assert dataset.gallery() == dataset.entries
    assert [[entry.path.name for entry in part] for part in dataset.split()] == [["2.ply", "1.wrl"], ["1.ply"]]
    save("loose.ply")
    with pytest.raises(InputError, match=r"loose\.ply is in no person's folder"):
        open_dataset(tmp_path)


def test_bosphorus_in_parts(save, tmp_path):
    for name in ("p1/bs000/bs000_N_N_1", "p1/bs000/bs000_N_N_0", "p1/bs000/bs000_CAU_A26A12lw_0"):
        save(f"{name}.bnt"), save(f"{name}.png", COLOUR)
    save("p2/bs104/bs104_O_EYE_0.bnt"), save("p2/bs104/bs104_IGN_INV_0.bnt")
    assert open_dataset(tmp_path).kind == "bosphorus"
    assert labels(open_dataset(tmp_path)) == [
        ("bs000_CAU_A26A12lw_0.bnt", "bs000", "probe", "CAU_A26A12LW"),
        ("bs000_N_N_0.bnt", "bs000", "gallery", "N_N"),
        ("bs000_N_N_1.bnt", "bs000", "probe", "N_N"),
        ("bs104_O_EYE_0.bnt", "bs104", "probe", "O_EYE"),
    ]


def test_bosphorus_landmarks_reach_the_camera_frame_sided_by_x(save, tmp_path):
    for name, suffix, text in (("bs000_N_N_0", "lm3", LM3), ("bs000_N_N_1", "lm2", LM2)):
        (
            save(f"{name}.bnt", scan_bytes.bnt(scan_bytes.bump())),
            save(f"{name}.png", COLOUR),
            save(f"{name}.{suffix}", text),
        )
    in_3d, in_2d = (entry.load() for entry in open_dataset(tmp_path).entries)
    assert set(in_3d.truth.landmarks_mm) == {"nose_tip", "mouth_left", "mouth_right"}
    assert in_3d.truth.landmarks_mm["mouth_left"][0] < in_3d.truth.landmarks_mm["mouth_right"][0]
    for scan in (in_3d, in_2d):
        nose = scan.truth.landmarks_mm["nose_tip"]
        column, row = scan.frame.camera.project(nose).round().astype(int)
        assert scan.frame.depth_mm()[row, column] == pytest.approx(nose[2], abs=0.5)
        assert_allclose(transform(scan.frame.to_input, nose), (-10, 15, 46.25))


@pytest.mark.parametrize(("parse", "text"), [(parse_lm3, LM3), (parse_lm2, LM2)], ids=["lm3", "lm2"])
def test_short_landmark_files_are_refused(parse, text):
    for cut in range(len(text) - 6):
        with pytest.raises(InputError):
            parse(text[:cut].encode())


def frgc(save):
    names = [
        "Spring2003range/04717d3",
        "Fall2003range/04717d43",
        "Fall2003range/04717d100",
        "Spring2004range/02463d562",
    ]
    for name in names:
        save(f"nd1/{name}.abs.gz"), save(f"nd1/{name}1.ppm")


def test_frgc_by_season_and_number(save, tmp_path):
    frgc(save)
    assert labels(open_dataset(tmp_path)) == [
        ("02463d562.abs.gz", "02463", "gallery", "Spring2004"),
        ("04717d3.abs.gz", "04717", "train", "Spring2003"),
        ("04717d43.abs.gz", "04717", "gallery", "Fall2003"),
        ("04717d100.abs.gz", "04717", "probe", "Fall2003"),
    ]
    assert roc_masks(open_dataset(tmp_path)) is None


def test_frgc_masks_in_the_order_of_the_signature_set(save, tmp_path):
    frgc(save)
    order = ["04717d100", "02463d562", "04717d43"]
    signature = (
        '<biometric-signature name="nd1S1"><presentation file-name="nd1/Fall2003range/{}.sfi"/></biometric-signature>'
    )
    xml = f"<biometric-signature-set >{''.join(map(signature.format, order))}</biometric-signature-set>"
    save("BEE_DIST/FRGC2.0/signature_sets/experiments/FRGC_Exp_2.0.3_Target.xml", xml)
    data = b"M2\nt.xml\nq.xml\nMB 3 3 " + struct.pack("<I", 0x12345678) + b"\n" + b"\0\x7f\xff" + bytes(6)
    save("BEE_DIST/linux/FRGC/FRGC2.0/Experiment3/output/maskIII.mtx", data)
    found = roc_masks(open_dataset(tmp_path / "nd1"))
    assert [entry.path.name for entry in found.entries] == [f"{stem}.abs.gz" for stem in order]
    assert found.masks["III"].tolist() == [[0, 0x7F, 0xFF], [0, 0, 0], [0, 0, 0]]


def test_umb_and_a_pattern_that_overrides_it(save, tmp_path):
    for name in ("000001_0045_M_NE_O", "000002_0045_M_NE_F", "000003_0045_M_BO_F"):
        save(f"{name}.abs")
    assert [label[1:] for label in labels(open_dataset(tmp_path))] == [
        ("0045", "probe", "occluded"),
        ("0045", "gallery", "neutral"),
        ("0045", "probe", "bored"),
    ]
    other = open_dataset(tmp_path, r"^(?P<person>\d+)_.*_(?P<condition>[FO])\.")
    assert other.summary() == "pattern: 3 people, 3 scans; conditions: F 2, O 1"
    for pattern, cause in (("(", "not a regular"), (r"\d+", "needs a group"), ("(?P<person>BO)", "finds no person")):
        with pytest.raises(InputError, match=cause):
            open_dataset(tmp_path, pattern)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("/", "\\"),
        "Our scans, 2nd batch\n,,,\n" + CLEAN.replace("\nb", "\n,,,,\n\nb") + "\n",
        CLEAN.replace("file,person,role,nose_u", '"File",PERSON,Role,Nose U').replace("gallery", "Gallery"),
        CLEAN.replace("ë", "e\u0308").replace(",,\n", "\n"),
        CLEAN + CLEAN,
    ],
)
def test_a_manifest_as_people_save_it(save, text):
    entries = open_dataset(save("list.csv", text)).entries
    assert [(e.person, e.role, e.nose_px) for e in entries] == [("Zoë", "gallery", (1.5, 2)), ("007", "probe", None)]
    assert entries == open_dataset(save("clean.csv", CLEAN)).entries


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path,name\na,b\n", "columns file and person"),
        ("file,person\n", "lists no scans"),
        ("file,person,Person\na,b,c\n", "person twice"),
        ("file,person\na.png,Doe, Jo\n", "line 2 has more cells"),
        ("file,person\na.png,\n", "line 2: person is blank"),
        ('file,person\na.png,"Jo\nb.png,Al\n', "quote"),
        ("file,person,role\n\na.png,Jo,enrol\n", "line 3: role is 'enrol'"),
        ("file,person\na.png,Jo\n./a.png,Al\n", "lines 2 and 3"),
        ("file,person\na.png,Jo\nb.png,JO\n", "spell each person one way"),
        ("file,person,occluded\na.png,Jo,40\n", "from 0 to 1"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("cp1252"), "UTF-8"),
    ],
)
def test_a_doubtful_manifest_is_refused(save, content, cause):
    with pytest.raises(InputError, match=rf"list\.csv: .*{cause}"):
        open_dataset(save("list.csv", content))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.text('ab1,;"\n\r\t\\/.% \0#', max_size=40))
def test_any_manifest_gives_labelled_entries_or_an_error(save, rows):
    try:
        entries = open_dataset(save("list.csv", "file,person,occluded\n" + rows)).entries
    except InputError as error:
        assert "list.csv" in str(error)
    else:
        assert entries and all(entry.person and entry.person == entry.person.strip() for entry in entries)


def test_the_real_faces(test_data):
    dataset = open_dataset(test_data / "real-faces")
    assert dataset.summary().startswith("manifest: 6 people, 324 scans")
    assert [entry.path.name for entry in dataset.gallery()] == ["26.png"] * 6
    assert [entry.path for entry in dataset.entries] == list(find_scans(test_data / "real-faces"))
