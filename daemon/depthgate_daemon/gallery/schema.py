"""The tables as they are now. A change here needs a migration, and REVISION set to it."""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, LargeBinary, MetaData, String, Table, Text

REVISION = "0002"
TAG_KEY_PLACE = "tag key"

metadata = MetaData()

state = Table(
    "gallery_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # there is one row
    Column("tag_key", LargeBinary, nullable=False),  # under the master key, which opening it therefore checks
    Column("change", BigInteger, nullable=False),  # rises with each change to people, which queues the writers
    Column("checksum", BigInteger, nullable=False),  # the sum of everyone's `change`
    Column("erasures_since", BigInteger, nullable=False, server_default="0"),  # erasures up to it left no tombstone
    Column("log_clock_ms", BigInteger),  # the time by which log entries age
    Column("pruned_ms", BigInteger),  # the wall clock when that last advanced
)

erasures = Table("erasures", metadata, Column("digest", LargeBinary, primary_key=True))  # SHA-256 of an erased id

people = Table(
    "people",
    metadata,
    Column("id", String(32), primary_key=True),  # random
    Column("identity_tag", LargeBinary, nullable=False, unique=True),  # a keyed hash of the reference, or else the name
    Column("credential_tag", LargeBinary, nullable=False, unique=True),
    Column("key", LargeBinary, nullable=False),  # the person's own key, under the master key
    Column("details", LargeBinary, nullable=False),  # this and `outline`: under the person's key
    Column("change", BigInteger, nullable=False, index=True),
    Column("outline", LargeBinary),  # of the last template made; here, so that reading everyone's takes no join
    Column("name_tag", LargeBinary, index=True),
    Column("last_seen_ms", BigInteger),  # this and the next two: in the clear, like the log that they come from
    Column("card_attempts", Integer, nullable=False, server_default="0"),
    Column("card_refusals", Integer, nullable=False, server_default="0"),
)

former_details = Table(  # each earlier state of a person, for as long as the log may refer to it
    "former_details",
    metadata,
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
    Column("change", BigInteger, primary_key=True),
    Column("until_ms", BigInteger, nullable=False),
    Column("details", LargeBinary, nullable=False),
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
    Column("template", LargeBinary, nullable=False),  # empty after a failure
    Column("failure", LargeBinary),  # why this version could make none from the stored scans
)

events = Table(
    "events",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),  # the rowid
    Column("time_ms", BigInteger, nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("source", String, index=True),
    Column("outcome", String),
    Column("person_id", String(32), index=True),  # this and the next are emptied when the person is erased
    Column("claimed_id", String(32), index=True),
    Column("body", Text, nullable=False),  # JSON, with nothing that tells who it was
    Column("person_change", BigInteger),  # this and the next: which state of the person was true then
    Column("claimed_change", BigInteger),
)

EVENT_FILTERS = Index(  # all that a query can ask about, so that a scan reads a tenth of the table's bytes
    "ix_events_filters",
    *events.c[
        "seq", "kind", "outcome", "source", "time_ms", "person_id", "claimed_id", "person_change", "claimed_change"
    ],
)
