"""Sharing units of work among the workers of a Dask cluster."""

from earbird.errors import require_extra

require_extra("cluster", ["distributed"], "--scheduler")
