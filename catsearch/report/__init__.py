"""The report: one offline page, its figures as files, and a short summary for notebooks."""

from catsearch.report.analyses import Analyses
from catsearch.report.notebook import notebook_summary
from catsearch.report.page import export_figures, figures, write_report

__all__ = ["Analyses", "export_figures", "figures", "notebook_summary", "write_report"]
