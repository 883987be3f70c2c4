"""Checks: plain functions from a fabric to findings, one module per family. Nothing here does I/O."""

from ibmad.audit.findings import CHECKS, Finding, NotChecked, Report, Severity
from ibmad.audit.options import AuditOptions
from ibmad.audit.run import run_checks

__all__ = ["CHECKS", "AuditOptions", "Finding", "NotChecked", "Report", "Severity", "run_checks"]
