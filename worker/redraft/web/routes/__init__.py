"""The HTTP routes, with one module for each kind of resource.

The OpenAPI document is public. It takes operation ids from the routes' names, and schema names from
the models' class names. So `name=` and `title=` preserve a published name after a rename.
"""
