import gc
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from macroportal.web.places import with_places

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "macroportal.settings")
application = with_places(get_wsgi_application())
# Loading the views before the server forks spares the first requests the wait.
import_module(settings.ROOT_URLCONF)
# A full collection would otherwise walk all that was imported, in the middle of some request.
gc.freeze()
# Nearly all that a request makes is freed without a collection.
gc.set_threshold(20_000)
