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
# Few collections within one request, and each of them short.
gc.set_threshold(2000, 2)
