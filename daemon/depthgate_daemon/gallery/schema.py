"""The tables as they are now. A change here needs a migration, and REVISION set to it."""

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, MetaData, String, Table, Text

REVISION = "0001"

metadata = MetaData()

state = Table(
    "gallery_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # there is one row
    Column("tag_key", LargeBinary, nullable=False),  # under the master key, which opening it therefore checks
    Column("change", BigInteger, nullable=False),  # rises with each change to people, which queues the writers
    Column("checksum", BigInteger, nullable=False),  # the sum of everyone's `change`
)

people = Table(
    "people",
    metadata,
    Column("id", String(32), primary_key=True),  # random
    Column("name_tag", LargeBinary, nullable=False, unique=True),  # a keyed hash, to find a person by name
    Column("credential_tag", LargeBinary, nullable=False, unique=True),
    Column("key", LargeBinary, nullable=False),  # the person's own key, under the master key
    Column("details", LargeBinary, nullable=False),  # this and all below: under the person's key
    Column("change", BigInteger, nullable=False, index=True),
    Column("outline", LargeBinary),  # of the last template made; here, so that reading everyone's takes no join
)

scans = Table(
    "scans",
    metadata,
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("crop", LargeBinary, nullable=False),
)

templates = Table(
    "templates",
    metadata,
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
    Column("method", String, primary_key=True),
    Column("version", String, nullable=False),
    Column("template", LargeBinary, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),  # the rowid
    Column("time_ms", BigInteger, nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("source", String),
    Column("outcome", String),
    Column("person_id", String(32), index=True),  # this and the next are emptied when the person is erased
    Column("claimed_id", String(32), index=True),
    Column("body", Text, nullable=False),  # JSON, with nothing that tells who it was
)
