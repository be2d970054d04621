"""Erasures that outlast a restore, former details, the log's own clock, failed templates, namesakes and activity."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, String

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table("erasures", Column("digest", LargeBinary, primary_key=True))
    op.create_table(
        "former_details",
        Column("person_id", String(32), ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
        Column("change", BigInteger, primary_key=True),
        Column("until_ms", BigInteger, nullable=False),
        Column("details", LargeBinary, nullable=False),
    )
    op.add_column("gallery_state", Column("erasures_since", BigInteger, nullable=False, server_default="0"))
    op.add_column("gallery_state", Column("log_clock_ms", BigInteger))
    op.add_column("gallery_state", Column("pruned_ms", BigInteger))
    op.add_column("templates", Column("failure", LargeBinary))
    op.execute("UPDATE gallery_state SET erasures_since = change, log_clock_ms = (SELECT max(time_ms) FROM events)")
    for role in ("person", "claimed"):
        op.add_column("events", Column(f"{role}_change", BigInteger))
        # Version 1 kept no former card. The present one is true of the entries since it was last changed.
        op.execute(f"UPDATE events SET {role}_change = (SELECT change FROM people WHERE id = {role}_id)")
        op.execute(
            f"UPDATE events SET {role}_change = NULL"
            f" WHERE {role}_id IN (SELECT person_id FROM events WHERE {_NEW_CARD})"
            f" AND seq < (SELECT max(seq) FROM events later WHERE later.person_id = events.{role}_id AND {_NEW_CARD})"
        )
    _allow_namesakes()
    _count_activity()
    op.create_index("ix_events_source", "events", ["source"])
    about = ["person_id", "claimed_id", "person_change", "claimed_change"]
    op.create_index("ix_events_filters", "events", ["seq", "kind", "outcome", "source", "time_ms", *about])


def _allow_namesakes() -> None:
    """SQLite drops a unique constraint only by rebuilding the table, which would cascade. So the column is renamed."""
    op.execute("ALTER TABLE people RENAME COLUMN name_tag TO identity_tag")
    op.add_column("people", Column("name_tag", LargeBinary))
    op.execute("UPDATE people SET name_tag = identity_tag")
    op.create_index("ix_people_name_tag", "people", ["name_tag"])


def _count_activity() -> None:
    op.add_column("people", Column("last_seen_ms", BigInteger))
    for name in ("card_attempts", "card_refusals"):
        op.add_column("people", Column(name, Integer, nullable=False, server_default="0"))
    live = """FROM events WHERE kind = 'decision' AND body LIKE '%"replayed": false%'"""
    carded = f"SELECT count(*) {live} AND claimed_id = people.id AND outcome IN ('match', 'unknown', 'unsure')"
    op.execute(
        f"UPDATE people SET last_seen_ms = (SELECT max(time_ms) {live} AND person_id = people.id),"
        f" card_attempts = ({carded}),"
        f" card_refusals = ({carded} AND outcome <> 'match' AND body NOT LIKE '%the enrolment has expired%')"
    )


_NEW_CARD = "kind = 'amendment' AND body LIKE '%credential%'"
