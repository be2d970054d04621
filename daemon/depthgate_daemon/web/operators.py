"""Changes to who holds a token, each with its entry in the event log. No entry holds a token."""

from depthgate_daemon.gallery.store import Store
from depthgate_daemon.web.tokens import Operator, Role, Tokens


def add_operator(tokens: Tokens, store: Store, name: str, role: Role, sensor: str | None) -> tuple[Operator, str]:
    """A token that cannot be logged is not given out."""
    operator, secret = tokens.add(name, role, sensor)
    try:
        store.note("operator", f"token issued: {described(operator)}")
    except Exception:
        tokens.revoke(operator.name)
        raise
    return operator, secret


def note_revoked(store: Store, operator: Operator) -> None:
    """Revoke first: that must work even while the gallery cannot be written."""
    store.note("operator", f"token revoked: {described(operator)}")


def described(operator: Operator) -> str:
    return f"{operator.name}, as {operator.role}" + (f" for sensor {operator.sensor}" if operator.sensor else "")
