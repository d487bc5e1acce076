"""The operator's page: its files, and the requests that it makes."""

import io
import logging
import sqlite3
import threading
from functools import lru_cache

import numpy as np
from flask import Flask, Response, abort, jsonify, request
from PIL import Image
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from ecojet.backends.reference import NumpyBackend
from ecojet.errors import EcojetError
from ecojet.frames import Pixels
from ecojet.frames.prepare import prepare
from ecojet.model.explain import deciding_regions
from ecojet.model.file import model_from_bytes
from ecojet.model.jet_model import JetModel
from ecojet.office.database import reading
from ecojet.office.guard import guard
from ecojet.office.pictures import in_eight_bits
from ecojet.office.reports import correct
from ecojet.office.view import View
from ecojet.station.causes import WORDS_BY_KEY
from ecojet.station.config import StationConfig

REJECTS_SHOWN, CELLS_SHOWN = 12, 3
MAX_REQUEST_BYTES = 4096
PART = "<int(max=9999999999):run>/<int(max=999999999999999):number>"


def serve_page(config: StationConfig, view: View) -> str:
    """Its address."""
    logging.getLogger("waitress").setLevel(logging.ERROR)
    host = "127.0.0.1" if config.page.host == "localhost" else config.page.host
    app = make_app(config, view)
    server = create_server(app, host=host, port=config.page.port, max_request_body_size=MAX_REQUEST_BYTES)
    threading.Thread(target=server.run, name="page", daemon=True).start()
    return f"http://{f'[{host}]' if ':' in host else host}:{getattr(server, 'effective_port', config.page.port)}/"


def make_app(config: StationConfig, view: View) -> Flask:
    app = Flask(__name__)
    guard(app, config.page)
    _add_live_routes(app, view)
    _add_record_routes(app, config)
    app.register_error_handler(EcojetError, lambda error: _refusal(str(error), 409))
    app.register_error_handler(HTTPException, lambda error: _refusal(error.description, error.code))
    return app


def _refusal(words: str, code: int) -> Response:
    return Response(words, code, mimetype="text/plain")


def _posted_text(key: str) -> str:
    body = request.get_json()
    if not (isinstance(body, dict) and isinstance(body.get(key), str)):
        abort(400, f"The request needs the text {key}.")
    return body[key]


def _add_live_routes(app: Flask, view: View) -> None:
    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get("/status")
    def status() -> Response:
        return jsonify(view.status() | {"words": WORDS_BY_KEY})

    @app.get("/live")
    def live() -> Response:
        if (pixels := view.live()) is None:
            return Response(status=204)
        image, content = Image.fromarray(in_eight_bits(pixels)), io.BytesIO()
        image.save(content, "JPEG", quality=85)
        return Response(content.getvalue(), mimetype="image/jpeg", headers={"X-Sharpness": f"{_sharpness(image):.1f}"})

    @app.post("/clear")
    def clear() -> Response:
        view.tell("clear")
        return Response(status=204)

    @app.post("/test-fire")
    def test_fire() -> Response:
        gate, now = _posted_text("gate"), view.status()
        if gate not in now.get("gates", ()):
            abort(400, "There is no such gate.")
        if not now["line_stopped"]:
            abort(409, "Stop the line first.")
        view.tell("test_fire", gate)
        return Response(status=204)


def _sharpness(image: Image.Image) -> float:
    """The root mean square of the steps between neighbours, which peaks at the best focus."""
    return float(np.diff(np.asarray(image.convert("L"), np.float32)[::4]).std())


def _add_record_routes(app: Flask, config: StationConfig) -> None:
    path = config.records_path

    def png_of(database: sqlite3.Connection, run: int, number: int) -> bytes:
        row = database.execute("SELECT png FROM pictures WHERE run = ? AND number = ?", (run, number)).fetchone()
        return row[0] if row else abort(404, "That part's picture is no longer kept.")

    @lru_cache(2)
    def model_of(checksum: str) -> JetModel:
        with reading(path) as database:
            row = database.execute("SELECT file FROM models WHERE checksum = ?", [checksum]).fetchone()
        model = row and model_from_bytes(row[0])
        return model if isinstance(model, JetModel) else abort(404, "That part's model is no longer kept.")

    @app.get("/rejects")
    def rejects() -> Response:
        query = (
            "SELECT run, number, time, cause, parts.label, confidence, file, corrections.label AS corrected "
            "FROM (SELECT run, number FROM pictures ORDER BY run DESC, number DESC LIMIT ?) "
            "JOIN parts USING (run, number) LEFT JOIN corrections USING (run, number) ORDER BY run DESC, number DESC"
        )
        with reading(path) as database:
            return jsonify([dict(row) for row in database.execute(query, [REJECTS_SHOWN])])

    @app.get(f"/picture/{PART}")
    def picture(run: int, number: int) -> Response:
        with reading(path) as database:
            return Response(png_of(database, run, number), mimetype="image/png")

    @app.get(f"/cells/{PART}")
    def cells(run: int, number: int) -> Response:
        with reading(path) as database:
            pixels = np.asarray(Image.open(io.BytesIO(png_of(database, run, number))))
            row = database.execute("SELECT model FROM parts WHERE run = ? AND number = ?", (run, number)).fetchone()
        return jsonify(_deciding_cells(model_of(row and row[0]), pixels))

    @app.post(f"/correct/{PART}")
    def correct_label(run: int, number: int) -> Response:
        with reading(path) as database:
            return jsonify(correct(database, run, number, _posted_text("label"), config.records.max_mb))


def _deciding_cells(model: JetModel, pixels: Pixels) -> list[list[float]]:
    """Those that did most for the best bad class against the best good one, as shares of the picture."""
    shape, decision = model.geometry.frame, model.decision
    frame = prepare(pixels, shape)
    scores = NumpyBackend(model).run(frame)[:-1]
    ranked = sorted(range(len(scores)), key=lambda index: -scores[index])
    against = next(index for index in ranked if decision.labels[index] not in decision.good)
    rival = next(
        index for index in ranked if decision.labels[index] in decision.good or (not decision.good and index != against)
    )
    boxes = deciding_regions(model, frame, against, rival, CELLS_SHOWN)
    return [[x / shape.width, y / shape.height, w / shape.width, h / shape.height] for x, y, w, h in boxes]
