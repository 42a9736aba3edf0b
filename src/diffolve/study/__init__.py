"""Ablation studies: which part of an algorithm matters, by how much, where, and is it real?"""

from diffolve.study.report.iohanalyzer import export_iohanalyzer
from diffolve.study.results import Results, load_results
from diffolve.study.running.estimate import Estimate
from diffolve.study.study import Study

__all__ = ["Estimate", "Results", "Study", "export_iohanalyzer", "load_results"]
