"""The web app: routes over the library, and one static page."""

from earbird.errors import require_extra

require_extra("web", ("fastapi", "uvicorn"), "the app")
