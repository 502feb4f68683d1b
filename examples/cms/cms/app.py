"""A product catalogue whose articles redraft edits, each in its customer's house style."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from secrets import compare_digest
from typing import Annotated, Any

from fastapi import Body, Cookie, Depends, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from redraft import Client, NotFound, RedraftError, Result

from .articles import Article, ArticleStore
from .customers import Customer, Product, load_customers

CUSTOMERS = load_customers()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
    webhook = Webhook(os.environ["CMS_SECRET"])
    with closing(ArticleStore(os.environ.get("CMS_DATABASE", "cms.db"))) as articles:
        async with Client() as redraft:
            yield {"articles": articles, "redraft": redraft, "webhook": webhook}


app = FastAPI(lifespan=lifespan, openapi_url=None)


async def authenticate_customer(key: Annotated[str, Cookie()] = "") -> Customer:
    """Return the customer whose key is in the cookie `key`. A placeholder for real login."""
    for customer in CUSTOMERS.values():
        if compare_digest(key.encode(), customer.key.encode()):
            return customer
    raise HTTPException(401, "Unknown customer key")


CurrentCustomer = Annotated[Customer, Depends(authenticate_customer)]


async def load_customer_article(sku: str, customer: CurrentCustomer, request: Request) -> Article:
    article: Article | None = request.state.articles.get_article(customer.id, sku)
    if article is None:
        raise HTTPException(404, "Article not found")
    return article


CustomerArticle = Annotated[Article, Depends(load_customer_article)]


@app.get("/")
async def get_page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("index.html"))


@app.get("/products")
async def list_products(customer: CurrentCustomer) -> dict[str, Product]:
    return customer.products


@app.get("/articles/{sku}")
async def get_article(article: CustomerArticle) -> Article:
    return article


@app.put("/articles/{sku}", status_code=202)
async def save_article(
    sku: str,
    text: Annotated[str, Body(embed=True, pattern=r"\S", max_length=10_000)],
    customer: CurrentCustomer,
    request: Request,
) -> Article:
    """Store `text`, submit a job that edits it, and cancel the article's previous job."""
    if sku not in customer.products:
        raise HTTPException(404, "Product not found")
    articles: ArticleStore = request.state.articles
    redraft: Client = request.state.redraft
    previous_article = articles.get_article(customer.id, sku)
    # Store first, because the webhook of a fast job could arrive before the article exists.
    article = articles.save_article(customer.id, sku, text)
    try:
        await redraft.fold(
            text,
            job_id=article.job_id,
            pipeline="article",
            guide=customer.guide,
            rules={"glossary": customer.glossary, "banned": customer.banned},
            group=customer.id,  # Groups get equal shares, so no customer's backlog stalls another.
            metadata={"customer": customer.id, "sku": sku},
        )
    except RedraftError as error:
        articles.record_result(
            article.job_id,
            "failed",
            None,
            "The edit job was not submitted. Save the article again.",
        )
        raise HTTPException(
            503, "The article was saved, but the edit job was not submitted"
        ) from error
    if previous_article and previous_article.status == "editing":
        with suppress(RedraftError):  # Only reduces cost: the job's result is ignored.
            await redraft.job(previous_article.job_id).cancel()
    return article


@app.get("/articles/{sku}/revisions", response_class=EventSourceResponse)
async def stream_revisions(
    article: CustomerArticle, request: Request
) -> AsyncIterator[ServerSentEvent]:
    """Replay and follow the article's job. The job id is from the database, not the caller."""
    redraft: Client = request.state.redraft
    status, notes = article.status, article.notes
    with suppress(NotFound):  # redraft deletes a job after its `retention`.
        # Only selected fields are sent, because events also contain the request and its costs.
        async for event in redraft.job(article.job_id).events():
            if event.type == "revision":
                yield ServerSentEvent(event="revision", data={"n": event.n, "text": event.text})
            elif event.type == "finished":
                status, notes = event.result.status, format_notes(event.result)
    yield ServerSentEvent(event="finished", data={"status": status, "notes": notes})


@app.post("/webhooks/redraft", status_code=204)
async def receive_webhook(request: Request) -> None:
    """Verify the message's signature, and store the result of the job that has finished."""
    try:
        message = request.state.webhook.verify(await request.body(), request.headers)
    except WebhookVerificationError:
        raise HTTPException(401, "Invalid webhook signature") from None
    if message["type"] == "job.finished":
        result = Result(**message["data"]["result"])
        job_id = result.first_job_id or message["data"]["job_id"]  # A retry has a new job id.
        request.state.articles.record_result(
            job_id, result.status, result.text, format_notes(result)
        )


def format_notes(result: Result) -> str:
    """Return why the job failed or, if it is done, which passages a person should review."""
    if result.error:
        reasons = [breach.reason for breach in result.error.breaches]
        return "\n".join(reasons) or "Editing failed. Try again."
    notices = [*result.unedited, *result.doubts]
    return "\n".join(f"{notice.text}: {notice.reason}" for notice in notices)
