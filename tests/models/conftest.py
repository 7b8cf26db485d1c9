import pytest

from spectral_jax import models
from tests.models import quick


@pytest.fixture(
    params=[pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in models.names()]
)
def model(request):
    """Each model in turn."""
    return quick.fitted(request.param)
