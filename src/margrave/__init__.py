"""Fast support vector machines with a certificate of optimality."""

import gc

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    """Import a public name. Imports make many objects and little garbage, so the collector would only slow them."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _load(name)
    finally:
        if not gc.get_freeze_count():  # This files them as old, without the visit to each that a collection makes.
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()
