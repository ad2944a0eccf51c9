"""Django's settings. docs/settings.md describes the FORMBEAT_* variables that they read."""

import os
import re
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from dashboard.home import data_folder, stored_secret
from scheduling.core.sizes import SIZE, size_in_bytes
from scheduling.gcp.connection import Endpoints

django_stubs_ext.monkeypatch()  # lets annotations subscript Django's generic classes

env = environ.Env()
env.prefix = "FORMBEAT_"


def checked(name: str, pattern: str, expected: str, *, default: str = "") -> str:
    """A variable's text. An error never quotes it, since an address can hold a password."""
    text = env.str(name, default="").strip()
    if text and not re.fullmatch(pattern, text):
        raise ImproperlyConfigured(f"FORMBEAT_{name} must be {expected}.")
    return text or default


def positive(name: str, *, default: int) -> int:
    return int(checked(name, r"0*[1-9][0-9]*", "a whole number, 1 or more") or default)


def secret(name: str, *, required: bool = False) -> str:
    """django-environ would take one that starts with $ for the name of another variable."""
    text = os.environ.get(f"FORMBEAT_{name}", "")
    if required and not text:
        raise ImproperlyConfigured(f"FORMBEAT_{name} must be set, since its client ID is.")
    return text


DATA_FOLDER = data_folder()
CACHE_FOLDER = DATA_FOLDER / "cache"
# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
PACKAGE = Path(__file__).parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

DEBUG = env.bool("DEBUG", default=False)
SECRET_KEY = secret("SECRET_KEY") or stored_secret("secret-key")
if secret("SECRET_KEY").startswith("$"):  # 0.1.0 ignored such a key, so to use it now would lose secrets
    raise ImproperlyConfigured(
        "FORMBEAT_SECRET_KEY must be without a leading $. Unset it to keep the stored key."
    )

INSTALLED_APPS = [
    "dashboard",
    "scheduling",
    "dashboard.apps.OwnersAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "crispy_forms",
    "django_htmx",
    "template_partials",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "dashboard.middleware.never_cached",
    "dashboard.middleware.htmx_redirects",
    "dashboard.middleware.display_time_zone",
    "dashboard.middleware.NotFoundPage",
]
ROOT_URLCONF = "dashboard.urls"
TIME_ZONE = "UTC"
USE_I18N = False
FORMAT_MODULE_PATH = "dashboard.formats"

# Pages

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "dashboard.templatetags.display",
                "dashboard.templatetags.shell",
                "django.contrib.humanize.templatetags.humanize",
                "template_partials.templatetags.partials",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
CRISPY_TEMPLATE_PACK = "crispy"
CRISPY_ALLOWED_TEMPLATE_PACKS = [CRISPY_TEMPLATE_PACK]
CRISPY_FAIL_SILENTLY = False
STATIC_URL = "static/"
STATICFILES_DIRS = [ASSETS / "static", ("examples", ASSETS / "examples")]
WHITENOISE_USE_FINDERS = True
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000  # a checkbox for each of a large project's actions

# Storage

DATABASES: dict[str, Any] = {
    "default": {
        "ENGINE": "dashboard.sqlite",
        "NAME": DATA_FOLDER / "formbeat.sqlite3",
        "CONN_MAX_AGE": None,
        # IMMEDIATE makes a transaction that reads before it writes wait for its turn, instead of failing.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL",
        },
    }
}
if checked("DATABASE_URL", r"postgres(ql)?://.*", "a postgresql:// address"):
    DATABASES["default"] = env.db("DATABASE_URL") | {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
    # A machine that freezes or vanishes must neither keep its locks nor keep others waiting for an answer.
    DATABASES["default"]["OPTIONS"] = {
        # Compiling a query (jit) takes far longer than any of ours runs for.
        "options": "-c idle_in_transaction_session_timeout=20s -c jit=off",
        "connect_timeout": 5,
        "keepalives_idle": 10,
        "tcp_user_timeout": 20_000,
    } | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
RESTORE_BUDGET = positive("RESTORE_BUDGET", default=500) * 10**6  # values, in each DuckDB repository's copies
DUCKDB_MEMORY = checked("DUCKDB_MEMORY", SIZE, "a size such as 512MB", default="2GB")
DUCKDB_PROCESSES = positive("DUCKDB_PROCESSES", default=4)
DISK_RESERVE = size_in_bytes(checked("DISK_RESERVE", SIZE, "a size such as 2GB", default="500MB"))

REDIS_URL = checked("REDIS_URL", r"rediss?://.+", "a redis:// or rediss:// address")
if REDIS_URL:  # so that all web servers count the same failed sign-ins and API calls
    CACHES = {
        "default": {
            "BACKEND": "dashboard.cache.RedisOrLocalCache",
            "LOCATION": REDIS_URL,
            "OPTIONS": {"socket_timeout": 0.5, "socket_connect_timeout": 0.5},
        }
    }

# How many of each kind of work one worker process does at once, from each of its queues.
WORKER_SLOTS = {
    "Run": positive("RUN_SLOTS", default=32),
    "CompilationResult": positive("COMPILE_SLOTS", default=4),
    "BackgroundTask": 8,
    "BranchCheck": 2,
    "GoogleSync": 4,
    "FollowedFile": 2,
}

# Google Cloud

services = [field.name for field in fields(Endpoints)]
endpoint = rf"({'|'.join(services)})=https?://[^,=\s]+"
checked("GOOGLE_ENDPOINTS", rf"{endpoint}(,{endpoint})*", f"name=https://… pairs for {', '.join(services)}")
GOOGLE_ENDPOINTS = env.dict("GOOGLE_ENDPOINTS", default={})  # in place of Google's public ones
GOOGLE_OAUTH_CLIENT_ID = env.str("GOOGLE_OAUTH_CLIENT_ID", default="")
GOOGLE_OAUTH_CLIENT_SECRET = secret("GOOGLE_OAUTH_CLIENT_SECRET", required=bool(GOOGLE_OAUTH_CLIENT_ID))

# Security

PUBLIC_URL = checked("URL", r"https?://[^/\s]+/?", "like https://example.com, with no path").rstrip("/")
HTTPS = PUBLIC_URL.startswith("https://")
PROXY_COUNT = int(checked("PROXY_COUNT", r"[0-9]+", "a whole number", default="0"))
METRICS_TOKEN = secret("METRICS_TOKEN")
API_RATE = positive("API_RATE", default=6000)  # requests a minute for each user, as Google allows
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [urlsplit(PUBLIC_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
CSRF_COOKIE_SECURE = SESSION_COOKIE_SECURE = SECURE_SSL_REDIRECT = HTTPS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if HTTPS else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = HTTPS
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "base-uri": [NONE],
        "object-src": [NONE],
        "frame-ancestors": [NONE],
    }
}

# Signing in

AUTH_USER_MODEL = "scheduling.User"
AUTHENTICATION_BACKENDS = [
    "allauth.account.auth_backends.AuthenticationBackend",
    # allauth signs in neither of two users whose names differ only in case, which older data can hold.
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_ADAPTER = "dashboard.sign_in.PasswordAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
SOCIALACCOUNT_ADAPTER = "dashboard.sign_in.ProviderAdapter"
SIGN_IN_DOMAINS = [domain.strip() for domain in env.list("SIGN_IN_DOMAINS", default=[])]
if env.str("OIDC_CLIENT_ID", default=""):
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
    provider = {
        "provider_id": "sso",
        "name": env.str("OIDC_NAME", default="Google"),
        "client_id": env.str("OIDC_CLIENT_ID"),
        "secret": secret("OIDC_CLIENT_SECRET", required=True),
        "settings": {"server_url": env.str("OIDC_ISSUER", default="https://accounts.google.com")},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [provider], "OAUTH_PKCE_ENABLED": True}}

LOG_LEVEL = checked(
    "LOG_LEVEL", r"(?i)debug|info|warning|error", "debug, info, warning or error", default="info"
)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "filters": {
        "subject": {"()": "scheduling.work.logs.SubjectFilter"},
        "requests": {"()": "scheduling.work.logs.RequestFilter"},
    },
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(subject)s%(message)s"}},
    "handlers": {
        "nowhere": {"class": "logging.NullHandler"},
        "stderr": {"class": "logging.StreamHandler", "formatter": "line", "filters": ["subject"]},
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"filters": ["requests"]},
        "scheduling": {"level": LOG_LEVEL.upper()},
        "apprise": {"handlers": ["nowhere"], "propagate": False},  # it quotes secret addresses
    },
}
