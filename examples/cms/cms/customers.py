"""The customers, with their house styles and their products."""

import tomllib
from pathlib import Path

from pydantic import BaseModel


class Product(BaseModel):
    name: str
    price: str


class Customer(BaseModel):
    id: str
    key: str
    guide: str
    glossary: dict[str, str]
    banned: list[str]
    products: dict[str, Product]  # by SKU


def load_customers() -> dict[str, Customer]:
    tables = tomllib.loads(Path(__file__).with_name("customers.toml").read_text("utf-8"))
    return {name: Customer(id=name, **table) for name, table in tables.items()}
