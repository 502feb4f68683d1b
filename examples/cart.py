"""A shopping cart. Try it with `redraft chat --app examples.cart:app`."""

from pydantic import BaseModel, PositiveInt

from redraft import App


class Cart(BaseModel):
    items: dict[str, int] = {}


app = App("cart", Cart, role="You keep the user's shopping cart.")


@app.action
def add_item(cart: Cart, name: str, quantity: PositiveInt = 1) -> str:
    """Put a product in the cart.

    Args:
        name: The product, such as "apples".
    """
    cart.items[name] = cart.items.get(name, 0) + quantity
    return f"The cart now has {cart.items[name]} {name}."


@app.action
def remove_item(cart: Cart, name: str) -> str:
    """Take a product out of the cart."""
    if name not in cart.items:
        raise ValueError(f"the cart has no {name}")
    del cart.items[name]
    return f"Removed {name}."


@app.action
def show_cart(cart: Cart) -> dict[str, int]:
    """List what the cart holds."""
    return cart.items
