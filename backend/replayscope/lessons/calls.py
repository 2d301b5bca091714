"""What the lessons' handlers share: checked arguments, and how races are kept between calls."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from pydantic import ConfigDict, Field, ValidationError, validate_call

Answer = dict[str, Any]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Share = Annotated[float, Field(ge=0, le=1)]

# A page names its race, and each call takes that race a little further and returns all of it so
# far. One that has been forgotten simply starts again, and its seed gives the same result.
RaceName = Annotated[str, Field(max_length=64)]
KEPT_RACES = 32


def checked(handler: Callable[..., Answer]) -> Callable[..., Answer]:
    """Holds a handler's arguments to their annotations, and words the first fault."""
    validated = validate_call(config=ConfigDict(allow_inf_nan=False))(handler)

    @wraps(handler)
    def call(**arguments: Any) -> Answer:
        try:
            return validated(**arguments)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None

    return call
