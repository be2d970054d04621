"""People, their scans and templates, and the event log."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, String, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "gallery_state",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("tag_key", LargeBinary, nullable=False),
        Column("change", BigInteger, nullable=False),
        Column("checksum", BigInteger, nullable=False),
    )
    op.create_table(
        "people",
        Column("id", String(32), primary_key=True),
        Column("name_tag", LargeBinary, nullable=False, unique=True),
        Column("credential_tag", LargeBinary, nullable=False, unique=True),
        Column("key", LargeBinary, nullable=False),
        Column("details", LargeBinary, nullable=False),
        Column("change", BigInteger, nullable=False, index=True),
        Column("outline", LargeBinary),
    )
    op.create_table(
        "scans",
        Column("person_id", String(32), ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("crop", LargeBinary, nullable=False),
    )
    op.create_table(
        "templates",
        Column("person_id", String(32), ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
        Column("method", String, primary_key=True),
        Column("version", String, nullable=False),
        Column("template", LargeBinary, nullable=False),
    )
    op.create_table(
        "events",
        Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
        Column("time_ms", BigInteger, nullable=False, index=True),
        Column("kind", String, nullable=False),
        Column("source", String),
        Column("outcome", String),
        Column("person_id", String(32), index=True),
        Column("claimed_id", String(32), index=True),
        Column("body", Text, nullable=False),
    )
