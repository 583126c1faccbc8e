"""What the console adds to the gateway."""

from gateway.leaf import Core, Leaf, Service


def _attach(core: Core) -> Service:
    from gateway.console.routes import routes
    from gateway.console.sign_in import SignIn

    link = SignIn(core.admin_key)
    return Service(
        routes=routes.given(link=link), welcome=lambda url: f"Open the console: {link.new_link(url)}"
    )


LEAF = Leaf(attach=_attach)
