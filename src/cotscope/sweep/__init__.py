"""A sweep: everything that one model is asked in a study. Each way of running one is another `ask`."""

from cotscope.sweep.dask.workers import Order, Receipt, work_order
from cotscope.sweep.generate import generate
from cotscope.sweep.prefect.job import Job

__all__ = ["Job", "Order", "Receipt", "generate", "work_order"]
