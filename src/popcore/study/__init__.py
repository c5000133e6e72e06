"""Correlation of automatic scores with human ratings, after Kim et al. and Stent et al."""

from popcore.errors import require_extra

with require_extra("study", "pandas>=2.2.2", "scipy>=1.13", "tabulate>=0.9", "openpyxl>=3.1"):
    from popcore.study.analysis import run
    from popcore.study.ratings import Ratings, read_ratings
    from popcore.study.results import Study

__all__ = ["Ratings", "Study", "read_ratings", "run"]
