"""An extension for griffe, which reads the docstrings for the API reference."""

from griffe import Extension

import margrave


class DefiningModules(Extension):
    """Public estimators give `margrave` as their module, for pickles. griffe needs the one that defines them."""

    def __init__(self) -> None:
        for public in (getattr(margrave, name) for name in margrave.__all__):
            if isinstance(public, type) and public.__module__ == "margrave":
                public.__module__ = public.__init__.__module__
