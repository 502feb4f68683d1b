"""Assembles the FastAPI application: its routes, the web page and the OpenAPI document."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic.json_schema import models_json_schema

from redraft.protocol.requests import REQUEST_CLASSES, Priority
from redraft.web.context import ServerContext
from redraft.web.errors import ErrorBody, add_exception_handlers
from redraft.web.routes import docx, files, fleet, groups, jobs, reviews, sessions

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_SUBMISSION_OPTION_SCHEMAS = {
    "job_id": {"type": "string"},
    "priority": {"enum": list(get_args(Priority)), "default": "normal"},
    "delay": {"type": "number", "minimum": 0, "description": "Seconds before the job is due."},
}


class _RedraftApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the schemas of job requests, which the routes read without declaring a parameter."""
        document = super().openapi()
        references, request_schemas = models_json_schema(
            [(request_class, "validation") for request_class in REQUEST_CLASSES.values()],
            ref_template="#/components/schemas/{model}",
        )
        schemas = request_schemas["$defs"]
        for kind, request_class in REQUEST_CLASSES.items():
            properties = schemas[request_class.__name__]["properties"]
            properties |= {"kind": {"const": kind}, **_SUBMISSION_OPTION_SCHEMAS}
        components = document["components"]
        components["schemas"] |= schemas | {"JobRequest": {"anyOf": list(references.values())}}
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return _rename_schemas_to_titles(document | {"security": [{"token": []}, {}]})


def _rename_schemas_to_titles(document: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the OpenAPI `document` in which each schema's name is its `title`.

    Pydantic names a schema after its class. A model sets `title` to keep its published name.
    """
    schemas = document["components"]["schemas"]
    titles_by_name = {name: schema.get("title", name) for name, schema in schemas.items()}
    document_json = json.dumps(document)
    for name, title in titles_by_name.items():
        document_json = document_json.replace(f'/schemas/{name}"', f'/schemas/{title}"')
    renamed_document: dict[str, Any] = json.loads(document_json)
    components = renamed_document["components"]
    components["schemas"] = {
        titles_by_name[name]: schema for name, schema in components["schemas"].items()
    }
    return renamed_document


def create_app(context: ServerContext) -> FastAPI:
    """Return the application. The caller must wrap it in `AuthMiddleware`, which checks access."""
    app = _RedraftApp(
        title="redraft",
        version=version("redraft"),
        docs_url=None,  # Swagger UI and ReDoc would load scripts from other origins.
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": ErrorBody}, 503: {"model": ErrorBody}},
    )
    app.state.context = context
    add_exception_handlers(app)
    for module in (jobs, reviews, files, docx, groups, sessions, fleet):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY))

    @app.get("/", include_in_schema=False)
    async def get_page() -> FileResponse:
        return FileResponse(_STATIC_DIRECTORY / "index.html")

    return app
