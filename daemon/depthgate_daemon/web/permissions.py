"""What each role may ask of the HTTP API."""

from depthgate_daemon.gallery.staff_csv import MAX_BYTES as MAX_STAFF_LIST_BYTES
from depthgate_daemon.web.tokens import Role

READING = ("GET", "HEAD")
CARD_ROUTE = "POST", "/api/verifications"
SCREEN_ROUTE = "GET", "/api/screen"
STAFF_LIST_ROUTE = "POST", "/api/people.csv"
MAX_BODY_BYTES = 1 << 16


def forbidden(role: Role, method: str, path: str) -> str | None:
    """Why not, if the role may not."""
    match role:
        case "admin":
            return None
        case "viewer":
            return None if method in READING else "a viewer cannot change anything"
        case "card-reader":
            return None if (method, path) == CARD_ROUTE else "a card reader can only request a verification"
        case "screen":
            return None if (method, path) == SCREEN_ROUTE else "a screen can only read its sensor's hint and outcome"


def largest_body(method: str, path: str) -> int:
    return MAX_STAFF_LIST_BYTES if (method, path) == STAFF_LIST_ROUTE else MAX_BODY_BYTES
