"""The base of every group of settings, so that a detector can declare its own without the application's."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """One table of wakewatch.toml. A setting that it does not declare is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)
