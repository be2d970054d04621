"""`enroll --from` passes over nothing in silence."""

import json

import pytest
from relief import frame_of
from typer.testing import CliRunner

from depthgate.errors import InputError
from depthgate_daemon.cli.main import build_app
from depthgate_daemon.gallery.dates import END_OF_DAY, parse_date


def enroll_from(rig, path, *options):
    arguments = ["enroll", "--from", str(path), "--config", str(rig.config_file), "--json", *options]
    result = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    return result, {record["person"]: record["reason"] for record in map(json.loads, result.stdout.splitlines())}


def manifest(rig, text):
    folder = rig.scans(frame_of(person, shot) for person in range(5) for shot in range(2))
    (folder / "manifest.csv").write_text(text)
    return folder


@pytest.mark.parametrize("header", ["credential;consent;expires", "Card No.;Consent record;Valid until (date)"])
def test_a_manifest_gives_cards_consent_and_expiry(rig, header):
    rows = "00000.png;a;0042;form 7;31.12.2020;x\n00001.png;a;;;2020-12-31\n00002.png;b\n"
    result, _ = enroll_from(rig, manifest(rig, f"file;person;{header};Desk\n{rows}"), "--consent", "contract")
    assert result.exit_code == 0 and "these columns are not used: desk" in result.stderr
    with rig.gallery() as gallery:
        first, second = gallery.people()
        assert (first.credential, first.consent, first.expired, first.scans) == ("0042", "form 7", True, 2)
        assert (second.consent, second.expires) == ("contract", None)
        assert gallery.identify(frame_of(0)).reason == "the enrolment has expired"


def test_whoever_has_doubtful_rows_is_refused_by_name(rig):
    rows = [
        "file,person,role,credential,expires",
        "00000.png,two cards,gallery,1,",
        "00001.png,two cards,probe,2,",
        "00002.png,date,gallery,,01/02/2030",
        "00003.png,probe only,probe,,",
        "00004.png,rounded,gallery,1.23457E+11,",
        "00006.png,blank,,,",
        "00008.png,good,gallery,,",
        "00009.png,good,,,",
    ]
    result, reasons = enroll_from(rig, manifest(rig, "\n".join(rows)))
    causes = {"two cards": "disagree", "date": "month first", "rounded": "as text", "blank": "blank", "good": "stored"}
    assert reasons.keys() == causes.keys() and all(causes[name] in reasons[name] for name in causes)
    assert result.exit_code == 1 and "00009.png" in result.stderr and "left out: probe only" in result.stderr
    assert [person.name for person in rig.gallery().people()] == ["good"]


def test_a_folder_without_a_scan_is_an_error(rig):
    rig.scans([frame_of(1)], "people/good")
    (rig.folder / "people/photos").mkdir()
    (rig.folder / "people/photos/front.jpg").write_bytes(b"a photograph")
    (rig.folder / "people/.cache").mkdir()
    result, reasons = enroll_from(rig, rig.folder / "people")
    assert result.exit_code == 1 and list(reasons) == ["good", "photos"] and "no scans" in reasons["photos"]


@pytest.mark.parametrize(
    "text", ["2030/12/31", "31.12.2030", "31/12/2030", "12/31/2030", "31-Dec-2030", "December 31, 2030"]
)
def test_a_date_with_one_meaning_is_read_however_it_is_spelt(text):
    assert parse_date(text, END_OF_DAY) == parse_date("2030-12-31", END_OF_DAY)


@pytest.mark.parametrize("text", ["01/02/2030", "31/12/30", "47848", "soon", "2030-13-01"])
def test_any_other_is_refused(text):
    with pytest.raises(InputError, match="write a date as"):
        parse_date(text, END_OF_DAY)
