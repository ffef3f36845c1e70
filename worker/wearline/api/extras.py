"""The optional libraries, and the extras that install them."""

from collections.abc import Iterator
from contextlib import contextmanager

from wearline.core.errors import WearlineError

_EXTRAS = {"amqtt": "demo", "torch": "train", "sksurv": "forest", "sklearn": "forest"}
_EXTRAS |= dict.fromkeys(("jinja2", "lifelines", "matplotlib", "onnx", "scipy"), "analyze")


@contextmanager
def naming_extras() -> Iterator[None]:
    """Say how to install an optional library that turns out to be needed."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _EXTRAS:
            raise
        raise WearlineError(
            f'this needs {package}. In the Wearline checkout, run: pip install ".[{_EXTRAS[package]}]"'
        ) from error
