"""Erasures that outlast a restore, people's former details, the log's own clock, and templates that failed."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, LargeBinary, String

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


_NEW_CARD = "kind = 'amendment' AND body LIKE '%credential%'"
