"""The routes: the page, the JSON API, and the OpenAPI page, whose files are served from here too."""

import asyncio
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response, UploadFile
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, ConfigDict, Field

from pipeline.images import UnreadableImage, check_header
from pipeline.predicting.folder import example_picture
from pipeline.serving.desk import MOST_PIXELS, Desk
from pipeline.serving.guard import MOST_BYTES
from pipeline.serving.history import Entry
from pipeline.serving.sightings import AlreadyThere
from taxonomy.errors import UserError

STATIC = Path(__file__).parent / "static"
ABOUT = "Names the animals in a photo. A cookie tells visitors apart: send it back to reach your history."
NO_TELEMETRY = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}
GONE = "This photo is not in your history."


@dataclass(frozen=True)
class About:
    name: str
    species: list[str]
    looks_for: list[str]
    sure: float
    most_bytes: int
    most_pixels: int
    sighting_species: list[str]  # empty if the server takes no sightings


@dataclass(frozen=True)
class ExampleCrop:
    picture: str
    license: str | None
    attribution: str | None
    url: str | None


class Sighting(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    species: str = Field(max_length=200)
    animal: int = Field(0, ge=0, description="Its position in the photo's animals.")
    observer: str | None = Field(None, max_length=100, pattern=r"^[^\p{Cc}]*$", description="Who to credit.")


@dataclass(frozen=True)
class Filed:
    sample_id: str
    species: str
    status: Literal["pending"] = "pending"


async def _desk(request: Request) -> Any:
    return request.app.state.desk


async def _visitor(request: Request) -> Any:
    return request.scope["visitor"]


TheDesk = Annotated[Desk, Depends(_desk)]
Visitor = Annotated[str, Depends(_visitor)]
api = APIRouter(prefix="/api")


@api.post("/predict", responses={413: {"description": "Too large"}, 422: {"description": "Not a readable photo"}})
async def predict(photo: UploadFile, desk: TheDesk, visitor: Visitor) -> Entry:
    """Finds and names the animals in a JPEG, HEIC, AVIF, PNG, WebP, TIFF, GIF or BMP photo."""
    try:
        await asyncio.to_thread(check_header, photo.file, MOST_PIXELS)  # without waiting behind other photos
        return await asyncio.wrap_future(desk.hands.submit(desk.name, visitor, photo.file, photo.filename or ""))
    except UnreadableImage as error:
        status = 413 if "over the limit" in str(error) else 422
        raise HTTPException(status, f"This file cannot be used as a photo ({error}).") from error


@api.get("/model")
def model(desk: TheDesk) -> About:
    """What the model knows, and the server's limits."""
    own, sure = desk.predictor.model, desk.predictor.sure
    return About(own.name, sorted(own.lineages), [*own.cutting.animals], sure, MOST_BYTES, MOST_PIXELS, desk.species())


@api.get("/examples")
def examples(species: str, desk: TheDesk) -> list[ExampleCrop]:
    """Training crops of a species, with their credits."""
    own = desk.predictor.model
    if species not in own.lineages:
        raise HTTPException(404, "The model knows no such species.")
    number = list(own.lineages).index(species)
    shown = enumerate(own.examples.get(species, ()))
    return [ExampleCrop(f"/api/examples/{number}/{n}", one.license, one.attribution, one.url) for n, one in shown]


@api.get("/examples/{number}/{turn}", **JPEG)
def example(number: int, turn: int, desk: TheDesk) -> Response:
    own = desk.predictor.model
    try:
        return Response(example_picture(own.examples[list(own.lineages)[number]][turn]), media_type="image/jpeg")
    except (LookupError, UserError) as error:
        raise HTTPException(404, "There is no such example.") from error


@api.get("/history")
def history(desk: TheDesk, visitor: Visitor) -> list[Entry]:
    """Your last photos, newest first."""
    return desk.history.entries(visitor)


@api.delete("/history", status_code=204)
def clear_history(desk: TheDesk, visitor: Visitor) -> None:
    """Erases your photos from the server. Sightings that you sent stay in the workspace."""
    desk.history.forget(visitor)


@api.get("/history/{id}/preview", **JPEG)
def preview(id: str, desk: TheDesk, visitor: Visitor) -> Response:
    """A small upright copy, with no GPS or other tags."""
    if not (picture := desk.history.picture(visitor, id, "preview")):
        raise HTTPException(404, GONE)
    return Response(picture, media_type="image/jpeg")


@api.post("/history/{id}/sighting", status_code=201)
async def send_sighting(id: str, sighting: Sighting, desk: TheDesk, visitor: Visitor) -> Filed:
    """Confirms or corrects an animal's species. It enters the workspace as pending, until someone reviews it."""
    if not desk.root:
        raise HTTPException(403, "This server takes no sightings.")
    if not (found := await asyncio.to_thread(desk.history.entries, visitor, id)):
        raise HTTPException(404, GONE)
    if sighting.animal >= len(found[0].animals):
        raise HTTPException(422, f"The photo has no animal number {sighting.animal}.")
    facts = visitor, found[0], sighting.animal, sighting.species, sighting.observer or None
    try:
        return Filed(*await asyncio.wrap_future(desk.hands.submit(desk.sight, *facts)))
    except UnreadableImage as error:  # cleared in the meantime
        raise HTTPException(404, GONE) from error
    except UserError as error:
        raise HTTPException(409 if isinstance(error, AlreadyThere) else 422, str(error)) from error


def make_app(desk: Desk) -> FastAPI:
    facts = {"title": "butterfly-pipeline", "version": version("butterfly-pipeline"), "description": ABOUT}
    app = FastAPIOffline("/docs", None, telemetry=NO_TELEMETRY, **facts)
    app.state.desk = desk
    app.include_router(api)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.get("/", include_in_schema=False, name="page")(lambda: FileResponse(STATIC / "index.html"))
    return app
