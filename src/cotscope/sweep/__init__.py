"""A sweep: everything that one model is asked in a study. Each way of running one is another `ask`."""

from cotscope.sweep.generate import generate
from cotscope.sweep.job import Job
from cotscope.sweep.remote import Order, Receipt, work_order

__all__ = ["Job", "Order", "Receipt", "generate", "work_order"]
