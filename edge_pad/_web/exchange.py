"""Reading a request into a struct, and answering with JSON or a picture."""

from typing import Any, TypeVar

import msgspec
from flask import Response, abort, request

from edge_pad._base import EdgePadError

StructT = TypeVar("StructT", bound=msgspec.Struct)


class Who(msgspec.Struct):
    """A request about a camera, or about one of its sensors."""

    camera: str
    sensor: str = ""


def body(kind: type[StructT]) -> StructT:
    if not request.is_json:  # which a form on another site cannot claim
        abort(415, "Send JSON, as application/json.")
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise EdgePadError(f"The request cannot be read: {error}.") from None


def query(kind: type[StructT]) -> StructT:
    try:
        return msgspec.convert({key: value for key, value in request.args.items() if value}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise EdgePadError(f"The request cannot be read: {error}.") from None


def reply(data: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(data), status, mimetype="application/json")


def jpeg_reply(content: bytes) -> Response:
    return Response(content, mimetype="image/jpeg")
