"""Telling an outage from a refusal, among the errors of pyarrow, deltalake and pyiceberg."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from weir._native import OutageError, TaskError

# By name, so that no library is imported for the sake of another's error.
_OUTAGE_CLASSES = {
    *("ConnectionError", "TimeoutError", "Timeout", "ChunkedEncodingError"),
    *("ServerError", "ServiceUnavailableError", "TooManyRequestsError"),
    "CommitStateUnknownException",
}
# The S3 clients and the database drivers have only one class for all that goes wrong.
_OUTAGE_TEXT = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE"
    r"|REQUEST_TIMEOUT|NO_SUCH_UPLOAD)|(HTTP status|status code|RESTError)\W+(408|429|5\d\d)"
    r"|error sending request|request or response body error|error decoding response body"
    r"|timed out|timeout expired|connection (refused|reset)|(closed the|terminating) connection"
    r"|database is locked|the database system is|could not translate host name|too many clients",
    re.IGNORECASE,
)
_NEVER_PASSES = re.compile(r"certificate verify|(peer|SSL) certificate", re.IGNORECASE)
_SECRET_NAME = re.compile(r"secret|token|password|credential|authorization|[-_.]key$", re.I)
_PASSWORD_IN_URL = re.compile(r"(?<=://)([^/:@\s]*:)\S+(?=@)|(password=)[^&\s]+")
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


class Mismatch(ValueError):
    """The job does not fit the table, and only a change to one of them helps."""


def _is_outage(error: Exception) -> bool:
    text = _COLOURS.sub("", str(error))
    if isinstance(error, Mismatch) or _NEVER_PASSES.search(text):
        return False
    classes = {kind.__name__ for kind in type(error).__mro__}
    return bool(classes & _OUTAGE_CLASSES or _OUTAGE_TEXT.search(text))


def _without_secrets(text: str, settings: Mapping[str, object]) -> str:
    secrets = [os.environ.get(it, "") for it in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")]
    for name, value in settings.items():
        if _SECRET_NAME.search(name):
            secrets += [str(value), str(value).rpartition(":")[2]]  # As in "client:secret".
    for secret in filter(None, secrets):
        text = text.replace(secret, "***")
    return _PASSWORD_IN_URL.sub(r"\1\2***", text)


@contextmanager
def reporting(
    what: str, settings: Mapping[str, object], mismatch: type[Exception] = TaskError
) -> Iterator[None]:
    """Lets out only errors that the engine knows, with none of the secrets among `settings`."""
    try:
        yield
    except Exception as error:
        why = str(error)
        if not isinstance(error, Mismatch | TaskError):
            why = " ".join(_COLOURS.sub("", f"{type(error).__name__}: {why}").split())
        kind = mismatch if isinstance(error, Mismatch) else TaskError
        if isinstance(error, OutageError) or _is_outage(error):
            kind = OutageError
        raise kind(_without_secrets(f"{what}: {why}", settings)) from None
