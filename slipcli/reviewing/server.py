"""The page's server. It listens on loopback alone, and answers only those who know its address."""

import secrets
import socket
from typing import Any

from flask import Blueprint, Flask, Response, abort, jsonify, request
from pydantic import ValidationError
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from slipcli.errors import SlipError
from slipcli.reviewing.messages import GridRequest, KeyPress
from slipcli.reviewing.session import Session

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 2**20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _QuietHandler(WSGIRequestHandler):
    def log(self, type: str, message: str, *arguments: Any) -> None:
        """Each line would hold the token."""


def serve(session: Session, listener: socket.socket) -> tuple[BaseWSGIServer, str]:
    """A server that is yet to be run, and its address."""
    token, port = secrets.token_urlsafe(18), listener.getsockname()[1]
    app = _app(session, token)
    server = make_server(LOOPBACK, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno())
    return server, f"http://{LOOPBACK}:{port}/{token}/"


def _app(session: Session, token: str) -> Flask:
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES, TRUSTED_HOSTS=[LOOPBACK, "localhost"])
    app.register_blueprint(_routes(app, session), url_prefix=f"/{token}")

    @app.before_request
    def refuse_strangers() -> None:
        has_token = secrets.compare_digest(request.path.split("/")[1].encode(), token.encode())
        if not has_token or request.headers.get("Origin") not in (None, f"http://{request.host}"):
            abort(Response("Open the whole address that `slip review` printed.", 403, mimetype="text/plain"))

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(SlipError)
    @app.errorhandler(ValidationError)
    def refuse(error: Exception) -> tuple[Response, int]:
        return jsonify(error=str(error)), 400

    @app.errorhandler(OSError)
    def ask_to_retry(error: OSError) -> tuple[Response, int]:
        return jsonify(error=f"{error.filename or session.labels.log.path}: {error.strerror}."), 503

    return app


def _routes(app: Flask, session: Session) -> Blueprint:
    routes = Blueprint("review", __name__)

    @routes.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @routes.get("/overview")
    def overview() -> Response:
        return jsonify(session.overview())

    @routes.post("/grid")
    def grid() -> Response:
        return jsonify(session.grid(GridRequest.model_validate(request.get_json())))

    @routes.post("/answers")
    def answers() -> Response:
        session.record(KeyPress.model_validate(request.get_json()))
        return jsonify(saved=True)

    @routes.get("/surroundings/<int:row>")
    def surroundings(row: int) -> Response:
        return Response(session.surroundings(row), mimetype="image/jpeg")

    return routes
