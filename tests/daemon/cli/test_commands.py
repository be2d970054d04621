import shutil

from relief import RAISE, frame_of


def test_enroll_from_folders_goes_on_past_a_refused_person(rig):
    rig.scans([frame_of(1, 0), frame_of(1, 1)], "people/[bold]sim-1")
    rig.scans([frame_of(2), frame_of(None), frame_of(2, 1)], "people/sim-2")
    rig.scans([frame_of(3)], "people/sim-3")
    enrolled = rig.run("enroll", "--from", "people", "--json")
    assert enrolled.status == 1
    outcomes = [(record["person"], record["outcome"], record["scans"]) for record in enrolled.records]
    assert outcomes == [("[bold]sim-1", "enrolled", 2), ("sim-2", "error", 0), ("sim-3", "enrolled", 1)]
    assert "sim-2/00001.png" in enrolled.records[1]["reason"]

    removed = rig.run("gallery", "remove", "nobody", "sim-3")
    assert removed.status == 1 and "nobody named 'nobody'" in removed.err
    assert [line.split()[0] for line in rig.run("gallery", "list").out.splitlines()] == ["[bold]sim-1"]


def test_identify_gives_a_contract_record_for_every_file_good_or_bad(rig):
    rig.enroll(1, 2)
    scans = rig.scans([frame_of(1), frame_of(1), frame_of(5), frame_of(None), frame_of(2, fault=RAISE)])
    (scans / "00001.png").write_bytes((scans / "00001.png").read_bytes()[:200])
    command = rig.run("identify", scans, "absent.png", "--json")
    match, truncated, stranger, empty, fault, absent = records = command.records
    assert command.status == 1
    assert [record["outcome"] for record in records] == ["match", "error", "unknown", "no_face", "error", "error"]
    keys = ["type", "source", "outcome", "reason", "person", "candidates", "nose_mm", "occluded", "timings_ms"]
    assert all(list(record) == keys and "total" in record["timings_ms"] for record in records)
    assert (match["source"], match["person"], match["nose_mm"]) == (str(scans / "00000.png"), "sim-0001", [0, 0, 700])
    assert [candidate["person"] for candidate in match["candidates"]] == ["sim-0001", "sim-0002"]
    assert stranger["person"] is None and len(stranger["candidates"]) == 2
    assert empty["nose_mm"] is None and empty["occluded"] is None
    assert "00001.png" in truncated["reason"] and "absent.png" in absent["reason"] and "as ordered" in fault["reason"]


def test_one_approach_gives_one_result_and_verify_exits_0_only_on_a_match(rig):
    scans = rig.scans([frame_of(1, 0), frame_of(None), frame_of(1, 1)])
    assert rig.run("enroll", "sim-0001", scans / "00000.png", scans / "00002.png").status == 0
    rig.enroll(2)
    assert [record["person"] for record in rig.run("identify", scans, "--together", "--json").records] == ["sim-0001"]
    for name, status, outcome in (("sim-0001", 0, "match"), ("sim-0002", 1, "unknown"), ("nobody", 1, "error")):
        command = rig.run("verify", name, scans, "--json")
        assert (command.status, [record["outcome"] for record in command.records]) == (status, [outcome])


def test_a_mistyped_gallery_is_pointed_out_and_not_made(rig):
    scans = rig.scans([frame_of(1)])
    shutil.move(scans / "00000.png", scans / "\x1b[2J.png")
    command = rig.run("identify", scans, "--gallery", "typo.db")
    assert "no gallery at" in command.err and not (rig.folder / "typo.db").exists()
    assert command.out.startswith("unknown") and "\x1b" not in command.out
