"""The same numbers, held in the ways that people hold them."""

import decimal
import fractions

import astropy.units as u
import numpy as np
import pandas as pd
import pint
import polars as pl
import xarray as xr
from astropy.table import Column, MaskedColumn
from astropy.utils.masked import Masked

PINT = pint.UnitRegistry()
VALUES = np.array([1.0, 0.0, 2.0])
GAP = np.array([False, True, False])
HIDDEN = np.where(GAP, -999.0, VALUES)

WHOLE = {
    "list": VALUES.tolist(),
    "NumPy's scalars": list(VALUES.astype(np.float32)),
    "exact numbers": [fractions.Fraction(1), decimal.Decimal(0), 2],
    "float32": VALUES.astype(np.float32),
    "big-endian": VALUES.astype(">f8"),
    "objects": VALUES.astype(object),
    "nothing masked": np.ma.array(VALUES),
    "nothing masked, astropy": Masked(VALUES),
    "Column": Column(VALUES, unit="m"),
    "m2/cm2": VALUES / 1e4 * u.m**2 / u.cm**2,
    "percent": 100 * VALUES * u.percent,
    "percent, pint": 100 * VALUES * PINT.percent,
    "list of quantities": [100 * u.percent, 0, 2e3 * u.m / u.km],
    "Series": pd.Series(VALUES, index=[7, 5, 6]),
    "Int64": pd.Series(VALUES, dtype="Int64"),
    "category": pd.Series([1, 0, 2], dtype="category"),
    "sparse": pd.Series(VALUES, dtype="Sparse[float]"),
    "Index": pd.Index(VALUES),
    "xarray": xr.DataArray(VALUES, dims="t"),
    "xarray of percent": xr.DataArray(100 * VALUES * PINT.percent, dims="t"),
    "polars": pl.Series(VALUES),
}
# The middle one is missing, beside the word for that.
GAPPY = {
    "masked": (np.ma.array(HIDDEN, mask=GAP), "masked"),
    "masked integers": (np.ma.array(HIDDEN.astype(int), mask=GAP), "masked"),
    "Masked": (Masked(HIDDEN, mask=GAP), "masked"),
    "MaskedColumn": (MaskedColumn(HIDDEN, mask=GAP), "masked"),
    "masked quantity": (Masked(100 * HIDDEN * u.percent, mask=GAP), "masked"),
    "list with masked": ([1, np.ma.masked, 2], "masked"),
    "list with pd.NA": ([1, pd.NA, 2], "pd.NA"),
    "objects with pd.NA": (np.array([1, pd.NA, 2]), "pd.NA"),
    "object Series": (pd.Series([1, pd.NA, 2]), "pd.NA"),
    "Int64": (pd.Series([1, pd.NA, 2], dtype="Int64"), "pd.NA"),
    "Float32": (pd.Series([1, pd.NA, 2], dtype="Float32"), "pd.NA"),
    "pd.array": (pd.array([1, None, 2]), "pd.NA"),
    "Index": (pd.Index([1, pd.NA, 2], dtype="Int64"), "pd.NA"),
    "category": (pd.Series([1, None, 2], dtype="category"), "missing"),
    "xarray with pd.NA": (xr.DataArray(np.array([1, pd.NA, 2]), dims="t"), "missing|NaN|nan"),
    "polars": (pl.Series([1, None, 2]), "null"),
}
WITH_UNITS = {
    "astropy": VALUES * u.m,
    "angle": VALUES * u.deg,
    "masked": Masked(VALUES * u.m),
    "pint": VALUES * PINT.m,
    "list": [1 * u.m, 0 * u.cm, 2 * u.m],
    "xarray": xr.DataArray(VALUES * PINT.m, dims="t"),
}
