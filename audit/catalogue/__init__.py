"""What each library call does, as data."""

from audit.catalogue.loading import load
from audit.catalogue.rows import Catalogue, Row, SiteRule

__all__ = ["Catalogue", "Row", "SiteRule", "load"]
