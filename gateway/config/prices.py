"""The setting `price`."""

from decimal import Decimal

from actors.prices import Price, Rates
from gateway.config.table import BadSetting, Dollars, Table


class PriceSettings(Table, frozen=True, omit_defaults=True):
    """In US dollars for a million tokens."""

    input: Dollars | None = None
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None
    output: Dollars | None = None
    audio_minute: Dollars | None = None
    """For a minute that is transcribed."""

    def __post_init__(self) -> None:
        for key in ("input", "output"):
            if getattr(self, key) is None and self.audio_minute is None:
                raise BadSetting(key, "this setting is required")

    @property
    def covers_chat(self) -> bool:
        return self.input is not None and self.output is not None

    def as_price(self) -> Price:
        def exact(*choices: float | None) -> Decimal:
            return Decimal(str(next((dollars for dollars in choices if dollars is not None), 0)))

        rates = Rates(
            input=exact(self.input),
            cached_input=exact(self.cached_input, self.input),
            cache_write=exact(self.cache_write, self.input),
            output=exact(self.output),
            audio_input=exact(self.input),
            audio_hour=exact(self.audio_minute) * 60,
        )
        return lambda _: rates
