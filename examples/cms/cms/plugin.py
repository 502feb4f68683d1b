"""The plugin, which runs in redraft's workers and ties each article to its product."""

from collections.abc import AsyncIterator

from redraft import Finding, JobContext, Plugin

from .customers import Customer, Product, load_customers

plugin = Plugin()
CatalogueJobContext = JobContext[dict[str, Customer]]


@plugin.lifespan
async def open_catalogue() -> AsyncIterator[dict[str, Customer]]:
    # This runs once per worker, not per job. A real catalogue would open its connection pool here.
    yield load_customers()


def get_product(job: CatalogueJobContext) -> Product:
    return job.resource[job.metadata["customer"]].products[job.metadata["sku"]]


@plugin.step
def fill_in_price(text: str, job: CatalogueJobContext) -> str:
    # This step runs first, so redraft's checks protect the price during the model's steps.
    return text.replace("{price}", get_product(job).price)


@plugin.check(hint="keep the product's full name")
def names_the_product(
    source_text: str, edited_text: str, job: CatalogueJobContext
) -> list[Finding]:
    name = get_product(job).name
    # The model and the author both read the reason, so the reason is an instruction.
    return [] if name in edited_text else [Finding(f"call the product “{name}” at least once")]
