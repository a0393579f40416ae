"""The service from Python."""

from stackweights.client.client import Client
from stackweights.client.jobs import Job

__all__ = ["Client", "Job"]
