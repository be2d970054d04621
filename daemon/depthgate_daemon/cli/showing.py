"""Records on standard output, for programs or for people."""

from typing import Any

from depthgate_daemon.cli import output


def show(record: dict[str, Any], as_json: bool) -> None:
    if as_json:
        output.emit(record)
    else:
        output.say(describe(record))


def describe(record: dict[str, Any]) -> str:
    source, reason = record["source"], record["reason"]
    if record["type"] == "alert":
        return f"{'alert':<8} {source}: {reason}"
    if record["outcome"] == "match":
        what = f"{record['person']} (score {record['candidates'][0]['score']:.1f})"
    else:
        what = reason.removeprefix(f"{source}: ")
    covered = "" if record["occluded"] is None else f", {record['occluded']:.0%} covered"
    frame = f", frame {record['frame']}" if "frame" in record else ""
    notes = {
        record.get("hint"): record.get("hint"),
        "someone close behind": record.get("follower"),
        "a repeat": record.get("repeat"),
        "expired": record["type"] == "expired_decision",
    }
    noted = "".join(f"; {note}" for note, holds in notes.items() if holds)
    return f"{record['outcome']:<8} {source}{frame}: {what}{covered}{noted}"
