"""The editor's routes, under /api/edit. The guard lets nobody reach them without a pass."""

import asyncio
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router

from lorafix.config.editing.draft import Draft
from lorafix.config.editing.site_file import ChangedMeanwhileError, DraftError, SiteFile, cannot_write
from lorafix.errors import InputError, config_place
from lorafix.limits import FEWEST_ANCHORS, MAX_CONFIG_BYTES, MAX_PLAN_BYTES
from lorafix.locate.types import Model
from lorafix.outputs.payloads import rounded
from lorafix.outputs.web import plans
from lorafix.outputs.web.messages import read_body, refusal
from lorafix.outputs.web.output import WebOutput
from lorafix.simulation.planning.forecast import forecast
from lorafix.system.threads import in_thread

MAX_DRAFT_BYTES = 2 * MAX_CONFIG_BYTES

log = logging.getLogger(__name__)
_Model = TypeVar("_Model", bound=BaseModel)


class _Saving(BaseModel):
    version: str  # of the file that the draft began as
    site: Draft


class _Predicting(BaseModel):
    site: Draft
    floor: str | None


class _Reference(BaseModel, allow_inf_nan=False):
    node: str
    x: float
    y: float
    floor: str | None = None


def router(output: WebOutput) -> Router:
    editing = _Editing(output)
    return Router(
        [
            Route("/site", editing.read, methods=["GET"]),
            Route("/site", editing.save, methods=["PUT"]),
            Route("/plans", editing.upload, methods=["POST"]),
            Route("/prediction", editing.predict, methods=["POST"]),
            Route("/references", editing.add_reference, methods=["POST"]),
            Route("/references/{id:int}", editing.remove_reference, methods=["DELETE"]),
        ]
    )


class _Editing:
    def __init__(self, output: WebOutput) -> None:
        self._output, self._source = output, output.source
        self._writing, self._predicting = asyncio.Lock(), asyncio.Lock()

    async def read(self, _: Request) -> Response:
        return JSONResponse(self._described(await self._open()))

    async def save(self, request: Request) -> Response:
        saving = await _parsed(request, _Saving)
        async with self._writing:
            file = await self._open()
            try:
                if saving.version != file.version:
                    raise ChangedMeanwhileError
                _check_plan_files(saving.site, file)
                await in_thread(lambda: file.save(saving.site))
            except ChangedMeanwhileError:
                return refusal(409, "the site was changed meanwhile", **self._described(await self._open()))
            except DraftError as error:
                return refusal(422, str(error), table=error.table, id=error.entry_id)
            log.info("the site was saved from the page", extra={"path": str(file.path)})
            problem = await self._apply(saving.site)
            return JSONResponse(self._described(await self._open()) | {"problem": problem})

    async def _apply(self, draft: Draft) -> str | None:
        """What kept the saved site from coming into use, if anything."""
        try:
            await self._source.reload()
        except InputError as error:
            return f"it is saved, but not in use: {error}"
        known = {node.id for node in self._source.nodes()}
        for node in draft.forget:
            try:
                await self._source.request("forget", {"node": node})
            except InputError as error:
                if node in known:  # one that was only ever in the config went with its entry
                    return f"it is saved, but node {node} is not forgotten: {error}"
        return None

    async def upload(self, request: Request) -> Response:
        async with self._writing:
            if (data := await read_body(request, MAX_PLAN_BYTES)) is None:
                return refusal(413, f"a plan may take {MAX_PLAN_BYTES >> 20} MiB; scale it down, or use JPEG")
            path = (await self._open()).path
            try:
                name = await in_thread(lambda: plans.store(data, path))
            except OSError as error:
                raise cannot_write(path.parent / "plans", error) from None
        return JSONResponse({"file": name})

    async def predict(self, request: Request) -> Response:
        asked, solved = await _parsed(request, _Predicting), self._source.solved()
        async with self._predicting:
            model = solved[1].model if solved else None
            return JSONResponse(await in_thread(lambda: _prediction(asked, model)))

    async def add_reference(self, request: Request) -> Response:
        reference = (await _parsed(request, _Reference)).model_dump(exclude_none=True)
        return JSONResponse(await self._source.request("reference", reference))

    async def remove_reference(self, request: Request) -> Response:
        return JSONResponse(await self._source.request("remove_reference", request.path_params))

    async def _open(self) -> SiteFile:
        config, origin = self._source.config, self._output.site.origin
        if config is None:
            raise InputError("this daemon was not started from a config file, so there is none to edit")
        return await in_thread(lambda: SiteFile(config, origin))

    def _described(self, file: SiteFile) -> dict[str, Any]:
        return {
            "id": self._output.site.id,
            "version": file.version,
            "origin": file.origin and asdict(file.origin),
            "site": file.draft.model_dump(mode="json"),
        }


async def _parsed(request: Request, model: type[_Model]) -> _Model:
    if (body := await read_body(request, MAX_DRAFT_BYTES)) is None:
        raise HTTPException(413, f"a site may take {MAX_DRAFT_BYTES >> 20} MiB; use fewer corners")
    try:
        return await in_thread(lambda: model.model_validate_json(body))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{config_place(first['loc']) or 'the request'}: {first['msg']}") from None


def _prediction(asked: _Predicting, model: Model | None) -> dict[str, Any]:
    site = asked.site.to_site()
    floor = next((k for k, floor in enumerate(site.floors) if floor.id == asked.floor), 0)
    found = forecast(site, floor, model)
    rows, cols = found.error_m.shape
    errors_m = [rounded(error_m) for error_m in found.error_m.ravel().tolist()]
    known_m = [error_m for error_m in errors_m if error_m is not None]
    locates = len(site.anchors) >= FEWEST_ANCHORS and known_m
    x, y = found.next_anchor
    return {
        "raster": {"x0": found.x0, "y0": found.y0, "pixel_m": found.pixel_m, "rows": rows, "cols": cols},
        "errors_m": errors_m,
        # A floor whose error hardly varies must not be painted in every colour.
        "range_m": (min(known_m), max(*known_m, 2 * min(known_m))) if locates else None,
        "mean_m": found.mean_error_m if locates else None,
        "best": {"x": x, "y": y, "mean_m": found.mean_error_with_next_m},
    }


def _check_plan_files(draft: Draft, file: SiteFile) -> None:
    """The page may not name any file that the daemon can read, and so have it served."""
    in_use = {floor.plan.file for floor in file.draft.floors if floor.plan}
    for floor in draft.floors:
        name = floor.plan and floor.plan.file
        if name and name not in in_use and not _is_upload(name, file.path.parent):
            raise DraftError("its plan is no longer on the gateway; upload it again", "floors", floor.id)


def _is_upload(name: str, folder: Path) -> bool:
    return bool(plans.UPLOADED.fullmatch(name)) and (folder / name).is_file()
