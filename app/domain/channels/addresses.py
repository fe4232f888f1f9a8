"""How a kind of channel addresses one person."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class AddressForm:
    pattern: str
    # It completes "Give ...".
    description: str
    # Whether people may add such a channel to their own contacts. If not, an operator must.
    is_self_service: bool = True

    def fits(self, address: str) -> bool:
        return re.fullmatch(self.pattern, address) is not None
