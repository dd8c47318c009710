"""Django's settings, from MACROPORTAL_* variables. Importing them needs no running database."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.http.request import split_domain_port

from macroportal.launcher import environment
from macroportal.launcher.home import find_home, stored_secret
from macroportal.launcher.postgres import EmbeddedPostgres

PACKAGE = Path(__file__).resolve().parent
MACROPORTAL_HOME = find_home()
SECRET_KEY = environment.text("MACROPORTAL_SECRET_KEY") or stored_secret(
    MACROPORTAL_HOME / "secret_key"
)
DEBUG = environment.choice("MACROPORTAL_DEBUG", "0", "1") == "1"
RUN_RETENTION_DAYS = environment.number("MACROPORTAL_RUN_RETENTION_DAYS", 90)
WAITING_RESULT_DAYS = environment.number("MACROPORTAL_WAITING_RESULT_DAYS", 14)

INSTALLED_APPS = [
    "macroportal.web",
    "macroportal.projects",
    "macroportal.connections",
    "workflows",
    "runs",
    "macroportal.admin_config.BackOfficeConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.postgres",
    "django.forms",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "django_q",
    "django_htmx",
    "template_partials",
    "axes",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "macroportal.web.middleware.content_security_policy",
    "macroportal.web.middleware.bounded_queries",
    "macroportal.web.middleware.htmx_sign_in",
    "macroportal.web.middleware.KeepNotation",
    "macroportal.web.middleware.ShowProblems",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "macroportal.urls"
WSGI_APPLICATION = "macroportal.wsgi.application"
WEB_PROCESSES = environment.number("MACROPORTAL_WEB_PROCESSES", 2)
WEB_THREADS = environment.number("MACROPORTAL_WEB_THREADS", 24)
QUERY_SECONDS = environment.number("MACROPORTAL_QUERY_SECONDS", 120)
# For a download, and for a request that changes tables, such as one that takes a snapshot.
LONG_QUERY_SECONDS = 15 * QUERY_SECONDS

# Database

EMBEDDED_DATABASE = not environment.text("MACROPORTAL_DATABASE_URL")
MACROPORTAL_DATABASE_URL = (
    environment.text("MACROPORTAL_DATABASE_URL") or EmbeddedPostgres(MACROPORTAL_HOME).url
)
DATABASES = {
    "default": {
        **environment.django_database(MACROPORTAL_DATABASE_URL),
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
    }
}
# 0 leaves it to `launcher.disk`.
MIN_FREE_MB = environment.number("MACROPORTAL_MIN_FREE_MB", 0)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Workers

Q_CLUSTER = {
    "name": "macroportal",
    "broker_class": "runs.broker.NotifyBroker",
    # Runs have their own limits, which also cancel SQL. A year only keeps this one out of the way.
    "timeout": 365 * 86_400,
    "retry": 366 * 86_400,
    "max_attempts": 1,
    "ack_failures": True,
    "save_limit": -1,
    "scheduler": False,
    "recycle": 5000,
}

# Pages and files

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel carries the templates inside the package.
        "DIRS": [
            PACKAGE / "templates"
            if (PACKAGE / "templates").is_dir()
            else PACKAGE.parent / "templates"
        ],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["template_partials.templatetags.partials"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.i18n",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
STATIC_URL = "/static/"
STATICFILES_DIRS = [PACKAGE / "static"]
WHITENOISE_USE_FINDERS = True
AUTOMATIC_SNAPSHOT_MB = environment.number("MACROPORTAL_AUTOMATIC_SNAPSHOT_MB", 250)
MEDIA_ROOT = MACROPORTAL_HOME / "documents"
# A step's form posts several fields for each of up to 1,000 columns.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 25_000
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
STORAGES = {
    "default": {
        "BACKEND": environment.text(
            "MACROPORTAL_STORAGE", "django.core.files.storage.FileSystemStorage"
        ),
        "OPTIONS": environment.json_object("MACROPORTAL_STORAGE_OPTIONS"),
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("fr", "Français")]
LOCALE_PATHS = [PACKAGE / "locale"]
TIME_ZONE = environment.time_zone("MACROPORTAL_TIME_ZONE")

# Signing in

SESSION_ENGINE = "macroportal.web.sign_ins"
LOGIN_URL = "sign_in"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "sign_in"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
PASSWORD_RESET_TIMEOUT = 3600
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "macroportal.launcher.proxy.client_address"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "registration/locked.html"

# Addresses

PUBLIC_URL = environment.origin("MACROPORTAL_PUBLIC_URL")
LOCAL_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS = (
    LOCAL_HOSTS + environment.text("MACROPORTAL_ALLOWED_HOSTS").replace(",", " ").split()
)
if PUBLIC_URL:
    ALLOWED_HOSTS.append(split_domain_port(urlsplit(PUBLIC_URL).netloc)[0])
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
# Where the site has a name, a request from this machine has come through a proxy.
_proxies = "127.0.0.1 ::1" if PUBLIC_URL or set(ALLOWED_HOSTS) - {*LOCAL_HOSTS, "*"} else ""
if PUBLIC_URL.startswith("https:"):
    _proxies = "0.0.0.0/0 ::/0"
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    # A place on browsers' preload list is for the name's owner to ask for, and is hard to undo.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]
    SESSION_COOKIE_SECURE = True
    CSRF_COOKIE_SECURE = True
PROXIES = environment.networks("MACROPORTAL_PROXIES", _proxies)

# API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["macroportal.projects.authentication.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PAGINATION_CLASS": "macroportal.web.pagination.Pagination",
    "DEFAULT_PARSER_CLASSES": ["macroportal.web.parsers.ExactJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "macroportal.web.schema.AutoSchema",
    "EXCEPTION_HANDLER": "macroportal.web.errors.api_exception_handler",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "macroportal",
    "DESCRIPTION": (
        "Send `Authorization: Bearer TOKEN`, with a token from your account page. Names in paths "
        "are URL-encoded. Lists are paged with `limit` and `offset`."
    ),
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    # Choices stay beside their fields: many fields share a name, such as `type`.
    "POSTPROCESSING_HOOKS": [],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
}

# Mail

EMAIL_HOST = environment.text("MACROPORTAL_EMAIL_HOST")
EMAIL_BACKEND = f"django.core.mail.backends.{'smtp' if EMAIL_HOST else 'console'}.EmailBackend"
EMAIL_SECURITY = environment.choice("MACROPORTAL_EMAIL_SECURITY", "starttls", "tls", "none")
EMAIL_USE_TLS = EMAIL_SECURITY == "starttls"
EMAIL_USE_SSL = EMAIL_SECURITY == "tls"
EMAIL_PORT = environment.number(
    "MACROPORTAL_EMAIL_PORT", {"starttls": 587, "tls": 465, "none": 25}[EMAIL_SECURITY]
)
EMAIL_HOST_USER = environment.text("MACROPORTAL_EMAIL_USER")
EMAIL_HOST_PASSWORD = environment.text("MACROPORTAL_EMAIL_PASSWORD")
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = environment.text("MACROPORTAL_EMAIL_FROM", "macroportal@localhost")

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {
        "handlers": ["stderr"],
        "level": environment.choice("MACROPORTAL_LOG_LEVEL", "WARNING", "DEBUG", "INFO", "ERROR"),
    },
    "loggers": {
        "django": {"handlers": [], "level": "NOTSET"},
        "django.request": {"level": "ERROR"},
    },
}
