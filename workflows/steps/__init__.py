"""The step types, one to a module. Importing this package registers them all in `Step.types`."""

from importlib import import_module
from pkgutil import iter_modules

for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")
