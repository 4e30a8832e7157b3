"""The methods of both clients, one module per resource. `effects.py` explains their form.

Result types are imported lazily, since most of them load SciPy.
"""

from calibrant.client.operations.calibrators import CalibratorOperations
from calibrant.client.operations.datasets import DatasetOperations
from calibrant.client.operations.decisions import DecisionOperations
from calibrant.client.operations.labelling import LabellingOperations
from calibrant.client.operations.monitoring import MonitoringOperations


class Operations(
    CalibratorOperations,
    DatasetOperations,
    DecisionOperations,
    LabellingOperations,
    MonitoringOperations,
):
    pass
