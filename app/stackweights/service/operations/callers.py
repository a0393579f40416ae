"""Who holds a key, also while the database cannot say."""

import time

from stackweights.core.errors import UnavailableError
from stackweights.service.storage.keys import Caller, digest_of, look_up_key
from stackweights.service.storage.lookups import PATIENCE_SECONDS, Lookups

_REMEMBERED_SECONDS = 3_600
_WAIT_IF_REMEMBERED = 1.0
_PAUSE_AFTER_SILENCE = 3.0


class Callers:
    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups
        self._confirmed: dict[str, tuple[Caller, float]] = {}
        self._ask_again_at = 0.0

    async def identify(self, secret: str, *, despite_outage: bool = False) -> Caller | None:
        """None for an unknown or revoked key.

        With `despite_outage`, a key that it confirmed in the last hour holds if it gives no answer.
        """
        digest = digest_of(secret)
        known, confirmed_at = self._confirmed.get(digest, (None, 0.0))
        if not despite_outage or time.monotonic() - confirmed_at > _REMEMBERED_SECONDS:
            known = None
        if known and time.monotonic() < self._ask_again_at:
            return known
        try:
            seconds = _WAIT_IF_REMEMBERED if known else PATIENCE_SECONDS
            caller = await look_up_key(self._lookups, digest, seconds)
        except UnavailableError:
            self._ask_again_at = time.monotonic() + _PAUSE_AFTER_SILENCE
            if known is None:
                raise
            return known
        self._ask_again_at = 0.0
        if caller:
            self._confirmed[digest] = caller, time.monotonic()
        else:
            self._confirmed.pop(digest, None)
        return caller
