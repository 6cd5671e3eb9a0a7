"""What no weather station can report, as a pandera model."""

import pandera.pandas as pa


class Weather(pa.DataFrameModel):
    humid: float = pa.Field(ge=0, le=100, nullable=True)
    wind_dir: float = pa.Field(ge=0, le=360, nullable=True)
    wind_speed: float = pa.Field(ge=0, le=253, nullable=True)  # mph: the strongest gust on record
    precip: float = pa.Field(ge=0, nullable=True)

    class Config:
        coerce = True
