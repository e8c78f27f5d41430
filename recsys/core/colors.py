"""The palette of the pages and the exports, and translucent shades of it."""

from dataclasses import dataclass

ACCENT = "#14A596"  # a selection, or a neutral quantity
SECONDARY = "#C9A800"  # a second series
GRAY = "#8A8F98"  # a reference, or an inconclusive result

# From the Okabe-Ito palette, which colour-blind readers can tell apart.
POSITIVE_EFFECT = "#2B8FD6"
NEGATIVE_EFFECT = "#E6751F"
AMOUNT = "#14A596"  # an unsigned quantity
ATTENTION = "#C266B0"

MAX_OPACITY = 0.65  # dark and light text both stay readable on it


@dataclass(frozen=True)
class Shade:
    color: str
    strength: float  # 0 to 1

    @property
    def css(self) -> str:
        """#RRGGBBAA, so that it suits the light and the dark theme."""
        return f"{self.color}{round(255 * MAX_OPACITY * self.strength):02X}"

    @property
    def opaque_hex(self) -> str:
        """RRGGBB, blended over white, for documents."""
        opacity = MAX_OPACITY * self.strength
        return "".join(f"{round(255 - (255 - channel) * opacity):02X}" for channel in bytes.fromhex(self.color[1:]))


def get_effect_shade(effect: float, large_effect: float) -> Shade:
    """Return the shade of a signed effect, which reaches full strength at a magnitude of `large_effect`."""
    return Shade(POSITIVE_EFFECT if effect > 0 else NEGATIVE_EFFECT, min(1.0, abs(effect) / large_effect))
